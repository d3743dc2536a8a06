import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { claimPort } from '../../sim/host/claims.ts';
import { lastLines, Program } from '../../sim/host/program.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { Hopeless, reportOnFailure, until } from '../../sim/until.ts';
import { read, RULE_FILE } from './manifests.ts';

/**
 * A real Prometheus with the shipped rules, which scrapes and evaluates every second. `hosts` is what the shipped
 * scrape config for plain hosts finds in its targets file.
 */
export async function startPrometheus(program, scrapes, hosts) {
  const folder = temporaryFolder('prometheus');
  const [config, rules, log] = ['config.json', 'rules.json', 'log'].map((name) => join(folder, name));
  writeFileSync(rules, JSON.stringify(RULE_FILE));
  writeFileSync(join(folder, 'compute-domain-targets.yaml'), JSON.stringify(hosts));
  const ofHosts = parse(read('deploy/monitoring/hosts/scrape.yaml')).scrape_configs;
  const scrape_configs = [...scrapes, ...ofHosts].map((scrape) => ({ ...scrape, scrape_interval: '1s' }));
  writeFileSync(config, JSON.stringify({ global: { evaluation_interval: '1s' }, rule_files: [rules], scrape_configs }));
  const address = `127.0.0.1:${await claimPort()}`;
  const flags = [`--config.file=${config}`, `--storage.tsdb.path=${folder}/data`, `--web.listen-address=${address}`];
  // The long look back lets a query ask what would hold ten minutes from now, if nothing changed.
  const server = new Program(
    program,
    [...flags, `--web.external-url=http://${address}`, '--query.lookback-delta=1h'],
    log,
  );
  const stopReporting = reportOnFailure(() => `--- Prometheus\n${lastLines(log, 10)}`);

  async function api(route, parameters = {}) {
    const response = await fetch(`http://${address}/api/v1/${route}?${new URLSearchParams(parameters)}`);
    const { data, error } = await response.json();
    if (error) throw new Error(`${route} ${JSON.stringify(parameters)}: ${error}`);
    return data;
  }
  const serves = () => (server.exit ? Promise.reject(new Hopeless('it has exited')) : api('query', { query: 'up' }));
  await until(serves, 'Prometheus to serve');
  return {
    api,
    /** Resolves to each series' labels, with its `value`. */
    async query(query, secondsAhead = 0) {
      const { result } = await api('query', { query, time: Date.now() / 1000 + secondsAhead });
      return result.map(({ metric, value }) => ({ ...metric, value: Number(value[1]) }));
    },
    async stop() {
      stopReporting();
      await server.kill();
    },
  };
}
