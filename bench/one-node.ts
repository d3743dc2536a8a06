import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import type { Cluster } from '../sim/cluster/cluster.ts';
import type { Domain } from '../sim/cluster/domain.ts';
import { DAEMON, type Pod } from '../sim/cluster/pod.ts';
import { repeat, seconds, show, timed } from './figures.ts';
import { usageOf } from './usage.ts';
import { readyEntries } from './watched.ts';

const CHECKS = 500;
/** Of the stock readiness and liveness probes together. */
const PROBES_A_MINUTE = 7;

export async function startOne(cluster: Cluster): Promise<{ domain: Domain; pod: Pod; took: number }> {
  await cluster.deleteDomains();
  const domain = await cluster.createDomain({ controller: false });
  const pod = await domain.addPod('node', { start: false, keeper: true });
  return {
    domain,
    pod,
    took: await timed(
      () => pod.start(),
      () => readyEntries(domain),
      'Ready',
    ),
  };
}

/** The same work in every run, so it shows how fast the machine is just now. */
export async function bareNode(): Promise<void> {
  const samples = await repeat(21, async () => {
    const { stdout } = await execa(process.execPath, ['-p', 'JSON.stringify(process.cpuUsage())'], {
      extendEnv: false,
    });
    const { user, system } = JSON.parse(stdout) as NodeJS.CpuUsage;
    return (user + system) / 1e6;
  });
  show("a bare Node's CPU time", seconds(samples));
}

export async function start(cluster: Cluster): Promise<void> {
  show('start to Ready', seconds(await repeat(9, async () => (await startOne(cluster)).took)));
}

export async function faults(cluster: Cluster): Promise<void> {
  const samples = await repeat(5, async () => {
    const { domain, pod } = await startOne(cluster);
    const ready = (): boolean => readyEntries(domain) === 1;
    // At a random point of the query's period.
    const after = async (cause: () => void, effect: () => boolean): Promise<number> => {
      await sleep(1000 + Math.random() * 2000);
      return timed(cause, effect, 'the entry or IMEX to follow');
    };
    const pid = Number(pod.imex.pid());
    const stopped = await after(
      () => process.kill(pid, 'SIGSTOP'),
      () => !ready(),
    );
    const continued = await after(() => process.kill(pid, 'SIGCONT'), ready);
    const hung = await after(
      () => pod.imex.steer({ hang: true }),
      () => !ready(),
    );
    await timed(() => pod.imex.steer({ hang: false }), ready, 'Ready');
    const killed = await after(
      () => process.kill(pid, 'SIGKILL'),
      () => pod.imex.journal('serving').length === 2,
    );
    await timed(() => {}, ready, 'Ready');
    const adopted = await after(
      () => process.kill(Number(pod.supervisorPid()), 'SIGKILL'),
      () => /IMEXAdopted[^]*IMEXReady/.test(pod.log()),
    );
    return { stopped, continued, hung, killed, adopted };
  });
  show('IMEX stopped, to NotReady', seconds(samples.map(({ stopped }) => stopped)));
  show('IMEX continued, to Ready', seconds(samples.map(({ continued }) => continued)));
  show('IMEX hung, to NotReady', seconds(samples.map(({ hung }) => hung)));
  show('IMEX killed, to serving', seconds(samples.map(({ killed }) => killed)));
  show('supervisor killed, to supervising', seconds(samples.map(({ adopted }) => adopted)));
}

export async function idle(cluster: Cluster): Promise<void> {
  const { pod } = await startOne(cluster);
  const script = `TIMEFORMAT='%R %U %S'; time for _ in {1..${CHECKS}}; do "$0" -v 4 check >/dev/null || exit; done`;
  const { stderr } = await execa('bash', ['-c', script, DAEMON], { env: { ...pod.env, LC_ALL: 'C' } });
  const [wall = NaN, user = NaN, system = NaN] = stderr.split(' ').map((time) => (Number(time) * 1000) / CHECKS);
  show('one check', `${wall.toFixed(1)} ms`);

  await sleep(15_000);
  const since = Date.now();
  const before = usageOf(pod.pid);
  await sleep(60_000);
  const after = usageOf(pod.pid);
  const requests = cluster.plane.auditedRequests().filter((request) => request.pod === pod.name && request.at >= since);
  show(
    'idle CPU, with probes',
    `${Math.round(after.cpuMs - before.cpuMs + PROBES_A_MINUTE * (user + system))} ms a minute`,
  );
  show('idle API requests', `${requests.length} a minute`);
  show('resident memory', `${after.residentMiB.toFixed(1)} MiB`);
}
