import { AssertionError } from 'node:assert';
import { constants } from 'node:os';
import { Command } from 'commander';
import { startCluster, type Cluster } from '../sim/cluster/cluster.ts';
import { describeState } from '../sim/until.ts';
import { explorationLines } from './explore.ts';
import { MemberTable } from './member-table.ts';
import { paint, say } from './screen.ts';
import { NODES, STORY } from './story.ts';

const { keep } = new Command('npm start --')
  .description('Runs four daemons on a local control plane, plays a short story, and checks each step.')
  .option('--keep', 'stay up afterwards, and print commands to explore with')
  .parse()
  .opts<{ keep?: boolean }>();

let cluster: Cluster | undefined;
let table: MemberTable | undefined;
let ending = false;

async function end(code: number): Promise<void> {
  // Under npm, one Ctrl-C arrives twice.
  if (ending) return;
  ending = true;
  table?.stop();
  // What is still starting has no handle yet, and is left to the reaper.
  await cluster?.stop().finally(() => process.exit(code));
  process.exit(code);
}

async function play(): Promise<void> {
  say(paint('bold', 'compute-domain-daemon: a domain of four nodes, on this machine'));
  say('Real:      the daemons, etcd and kube-apiserver');
  say("Simulated: nvidia-imex, the kubelets and the driver's controller");
  say('\nStarting the control plane');
  cluster = await startCluster();
  const { gitVersion } = await cluster.plane.request<{ gitVersion: string }>('GET', '/version');
  say(`Kubernetes ${gitVersion} is serving at ${cluster.plane.server}`);

  const periods = { controllerPeriodMs: 500, probePeriodMs: 1000 };
  const domain = await cluster.createDomain({ name: 'training', numNodes: NODES.length, ...periods });
  table = new MemberTable(domain);
  for (const [at, step] of STORY.entries()) {
    say(paint('bold', `\n${at + 1}/${STORY.length}  ${step.title}`));
    table.follow();
    const checked = await step.play(domain);
    table.freeze();
    for (const fact of checked) say(`    ${paint('green', '✔')} ${fact}`);
  }
  say(paint('green', `\nAll ${STORY.length} steps passed.`));
  if (!keep) {
    say('To explore the cluster yourself: npm start -- --keep');
    return end(0);
  }

  say('The cluster stays up until Ctrl-C. In another terminal:\n');
  for (const line of explorationLines(domain)) say(`  ${line}`);
  say();
  table.follow();
}

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  process.on(signal, () => void end(128 + constants.signals[signal]));
}
process.stdout.on('error', () => void end(128 + constants.signals.SIGPIPE));

await play().catch(async (error: Error) => {
  if (ending) return;
  table?.stop();
  // A failed wait has the state in its message already.
  const state = error instanceof AssertionError ? `\n${await describeState()}` : '';
  console.error(`\n${paint('red', '✖')} ${error.message}${state}`);
  await end(1);
});
