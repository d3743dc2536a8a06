import assert from 'node:assert/strict';
import { execa } from 'execa';
import { cutLink } from '../sim/cluster/distortions.ts';
import type { Domain } from '../sim/cluster/domain.ts';
import { DAEMON, type Pod } from '../sim/cluster/pod.ts';
import { until } from '../sim/until.ts';
import type { NodeView } from '../src/supervisor/core/node-view.ts';
import { paint, say } from './screen.ts';

export interface Step {
  title: string;
  /** Throws if the daemons do not do what they should. Returns what it has checked. */
  play(domain: Domain): Promise<string[]>;
}

export const NODES = ['node-a', 'node-b', 'node-c', 'node-d'];

/** Runs the command as an operator would, and shows what it printed. */
async function operator(domain: Domain, args: string[], expectedCode = 0): Promise<string> {
  const env = { KUBECONFIG: domain.plane.kubeconfig };
  const { all, exitCode } = await execa(DAEMON, args, { env, all: true, reject: false });
  say(`\n    ${paint('cyan', `$ compute-domain-daemon ${args.join(' ')}`)}`);
  for (const line of all.split('\n')) say(`    ${line}`.trimEnd());
  assert.ok(exitCode === expectedCode, `${args[0]} exited with ${exitCode}`);
  return all;
}

async function untilReported(pod: Pod, word: string): Promise<void> {
  const reported = async (): Promise<boolean> =>
    JSON.stringify((await pod.object())?.metadata.annotations).includes(word);
  await until(reported, `${pod.nodeName} to report ${word}`);
}

function running(domain: Domain): Pod[] {
  return domain.pods.filter((pod) => pod.running);
}

async function everyImexKnowsEveryMember(domain: Domain): Promise<void> {
  const entries = await domain.entries();
  const knowsAll = (pod: Pod): boolean =>
    entries.every(({ index, ipAddress }) => pod.imex.view()?.addresses[index] === ipAddress);
  await until(() => running(domain).every(knowsAll), 'every IMEX to know the address of every member');
}

/** Returns the check that each of these IMEXes is still its first process and has had `added` more signals. */
function expectSignals(pods: Pod[], added: number): () => void {
  const before = pods.map(({ imex }) => imex.signals());
  return () => {
    for (const [at, { imex, nodeName }] of pods.entries()) {
      const signals = imex.signals() - (before[at] ?? 0);
      assert.equal(signals, added, `the IMEX of ${nodeName} got ${signals} signals, not ${added}`);
      assert.equal(imex.starts(), 1, `the IMEX of ${nodeName} was restarted`);
    }
  };
}

async function settle(pods: Pod[]): Promise<void> {
  say(paint('dim', `${' '.repeat(13)}watching for a few more health queries, in case a signal is still to come`));
  await Promise.all(pods.map(({ imex }) => imex.untilSettled()));
}

async function form(domain: Domain): Promise<string[]> {
  await domain.addPods(NODES, { keeper: true });
  await operator(domain, ['wait', domain.name, '--connected', '--timeout', '2m']);
  say();
  const entries = await domain.entries();
  assert.deepEqual(
    entries.map(({ index, status }) => `${index} ${status}`).sort(),
    NODES.map((_, index) => `${index} Ready`),
  );
  await domain.untilStatus('Ready');
  return ['four Ready entries, each under an index of its own', 'every IMEX is connected to every other'];
}

async function breakLink(domain: Domain): Promise<string[]> {
  const [b, d] = [domain.pod('node-b'), domain.pod('node-d')];
  const mend = cutLink(b, d);
  say(paint('dim', `${' '.repeat(13)}the daemons find this at their next question to IMEX`));
  await Promise.all([b, d].map((pod) => untilReported(pod, 'RECOVERING')));
  await domain.untilReady(NODES.length);
  const held = await operator(domain, ['wait', domain.name, '--connected', '--timeout', '1s'], 1);
  assert.match(held, /node-b.*node-d/);

  say(paint('bold', '\n    The link is mended'));
  mend();
  await operator(domain, ['wait', domain.name, '--connected', '--timeout', '2m']);
  return ['every entry stayed Ready, yet `wait` held and named the pair', 'it passed once the link was back'];
}

async function killSupervisor(domain: Domain): Promise<string[]> {
  const pod = domain.pod('node-a');
  const [imex, supervisor, entry] = [pod.imex.pid(), pod.supervisorPid(), await pod.entry()];
  assert.ok(supervisor, 'node-a has no supervisor');
  process.kill(supervisor, 'SIGKILL');
  const tookOver = async (): Promise<boolean> => {
    const view = JSON.parse((await pod.get('/status')).body) as NodeView;
    return view.supervisorRestarts === 1 && view.ready;
  };
  await until(tookOver, 'the next supervisor to take over');
  assert.deepEqual([pod.imex.pid(), pod.imex.starts(), await pod.entry()], [imex, 1, entry]);
  return [
    `supervisor ${pod.supervisorPid()} took the place of ${supervisor}`,
    `IMEX is still process ${imex}, and the entry is unchanged`,
  ];
}

async function stop(domain: Domain): Promise<string[]> {
  const pod = domain.pod('node-b');
  pod.imex.signal('SIGSTOP');
  await pod.untilEntry('NotReady');
  await domain.untilStatus('NotReady');
  assert.equal((await domain.entries()).length, NODES.length, 'an entry has gone');
  const probe = await pod.check();
  assert.ok(!probe.passed && probe.output.includes('IMEXStopped'), `check says: ${probe.output}`);
  // The reason reaches the pod's annotation a moment after the entry.
  await untilReported(pod, 'IMEXStopped');
  assert.match(await operator(domain, ['status', domain.name]), /node-b.*IMEXStopped/);
  return [
    'the entry stays, NotReady, and so the domain is NotReady',
    'the probe fails, and status names the node and the reason',
  ];
}

async function resume(domain: Domain): Promise<string[]> {
  const pod = domain.pod('node-b');
  const before = await pod.entry();
  const undisturbed = expectSignals(domain.pods, 0);
  pod.imex.signal('SIGCONT');
  assert.deepEqual(await pod.untilEntry('Ready'), { ...before, status: 'Ready' });
  await domain.untilStatus('Ready');
  await settle(domain.pods);
  undisturbed();
  return ['Ready again, with the same index and clique', 'no IMEX was signalled or restarted'];
}

async function leave(domain: Domain): Promise<string[]> {
  const pod = domain.pod('node-c');
  const survivors = running(domain).filter((other) => other !== pod);
  const undisturbed = expectSignals(survivors, 0);
  await pod.delete();
  assert.equal(pod.exit?.code, 0, 'the daemon of node-c did not exit cleanly');
  assert.match(pod.log(), /Successfully removed daemon/);
  await domain.untilReady(survivors.length);
  await domain.untilStatus('NotReady');
  await settle(survivors);
  undisturbed();
  return [
    'its daemon removed its entry and exited with 0',
    'no signal and no restart: there is no new address to learn',
  ];
}

async function replace(domain: Domain): Promise<string[]> {
  const survivors = running(domain);
  const signalledOnce = expectSignals(survivors, 1);
  const pod = await domain.addPod('node-e', { keeper: true, start: false });
  const mend = cutLink(pod, domain.pod('node-a'));
  pod.start();
  await untilReported(pod, 'no workload starts');
  assert.equal((await pod.entry())?.status, 'NotReady');
  assert.match(await operator(domain, ['status', domain.name]), /node-e is held.*node-a/);

  say(paint('bold', '\n    The link is mended'));
  mend();
  const { index } = await pod.untilEntry('Ready');
  assert.equal(index, domain.pod('node-c').imex.view()?.index, 'node-e did not take the free index');
  await domain.untilStatus('Ready');
  await everyImexKnowsEveryMember(domain);
  signalledOnce();
  return [
    `node-e took the free index, ${index}, and was held until it was connected`,
    'each other IMEX got one SIGUSR1, learned the new address and kept running',
  ];
}

export const STORY: Step[] = [
  { title: 'Four daemons start, and the domain forms', play: form },
  { title: 'The link between node-b and node-d is cut', play: breakLink },
  { title: 'The supervisor of node-a is killed (SIGKILL)', play: killSupervisor },
  { title: 'The IMEX of node-b is stopped (SIGSTOP)', play: stop },
  { title: 'It is continued (SIGCONT)', play: resume },
  { title: 'node-c leaves', play: leave },
  { title: 'node-e joins in its place, but cannot reach node-a', play: replace },
];
