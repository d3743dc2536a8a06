import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { execa } from 'execa';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { CASES, MEMBERS, ONE_BAD_TRAY, TARGET } from './alert-cases.ts';
import { ALERTS, pathOf, read, RULE_FILE } from './manifests.ts';
import { findPromtool } from './programs.ts';

const PROMETHEUS = 'https://prometheus.example.com';
const promtool = await findPromtool();
const cwd = temporaryFolder('rules');
writeFileSync(join(cwd, 'rules.json'), JSON.stringify(RULE_FILE));

function series(name, values) {
  const [, metric, own = ''] = /^(\w+)(?:{(.*)})?$/.exec(name);
  const target = Object.entries(TARGET).filter(([label]) => !new RegExp(`(^|,)${label}=`).test(own));
  const prefix = /^(up|process_.*|kube_.*)$/.test(metric) ? '' : 'compute_domain_daemon_';
  return { series: `${prefix}${metric}{${target.map(([label, value]) => `${label}="${value}"`)},${own}}`, values };
}

test('promtool accepts the rules, in the file that the docs make of them', async () => {
  const [, command] = /^(sed .*) >/m.exec(read('docs/monitoring.md'));
  writeFileSync(join(cwd, 'made.yaml'), (await execa('sh', ['-c', command], { cwd: pathOf('') })).stdout);
  const { stdout } = await execa(promtool, ['check', 'rules', '--lint-fatal', 'made.yaml'], { cwd });
  assert.match(stdout, new RegExp(` ${RULE_FILE.groups[0].rules.length} rules found`));
});

test('promtool accepts the scrape config for plain hosts, with its targets', async () => {
  const config = pathOf('deploy/monitoring/hosts/scrape.yaml');
  const { all } = await execa(promtool, ['check', 'config', config], { all: true });
  assert.doesNotMatch(all, /WARNING/);
});

for (const { alert, labels: ownLabels, annotations } of ALERTS) {
  test(`${alert} fires when it should and only then, and has a runbook entry`, async () => {
    const { fires, quiet, ...usual } = CASES[alert];
    assert.ok(Object.keys(fires).length > 0 && Object.keys(quiet).length > 0);
    const runbook = `${PROMETHEUS}/alerts?search=${alert}`;
    const expected = ([labels, summary]) => ({
      exp_labels: { ...labels, ...ownLabels },
      exp_annotations: { summary, description: annotations.description, runbook_url: runbook },
    });
    const cases = (scenes, usuallyRaised) =>
      Object.entries(scenes).map(([name, { at, members = MEMBERS, raises = usuallyRaised, ...input }]) => ({
        name,
        interval: '1m',
        external_url: PROMETHEUS,
        input_series: Object.entries({ ...members, ...input }).map((entry) => series(...entry)),
        alert_rule_test: [{ eval_time: at, alertname: alert, exp_alerts: raises.map(expected) }],
      }));
    const tests = [...cases(fires, [[usual.labels, usual.summary]]), ...cases(quiet, [])];
    writeFileSync(join(cwd, 'tests.json'), JSON.stringify({ rule_files: ['rules.json'], tests }));
    await execa(promtool, ['test', 'rules', 'tests.json'], { cwd });
    assert.ok(read('docs/troubleshooting.md').includes(`# ${alert}\n`), 'the runbook lacks it');
  });
}

test('one bad tray of 8 raises one alert, and still one after half an hour', async () => {
  const tests = Object.entries(ONE_BAD_TRAY).map(([name, [alert, { members, ...input }]]) => ({
    name,
    interval: '1m',
    input_series: Object.entries({ ...members, ...input }).map((entry) => series(...entry)),
    promql_expr_test: ['8m', '18m', '35m'].map((time) => ({
      expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
      eval_time: time,
      exp_samples: [{ labels: `{alertname="ComputeDomain${alert}"}`, value: 1 }],
    })),
  }));
  writeFileSync(join(cwd, 'tests.json'), JSON.stringify({ rule_files: ['rules.json'], tests }));
  await execa(promtool, ['test', 'rules', 'tests.json'], { cwd });
});
