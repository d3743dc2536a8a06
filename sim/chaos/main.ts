import { randomInt } from 'node:crypto';
import { cpSync, mkdtempSync, writeFileSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { startCluster } from '../cluster/cluster.ts';
import type { Mode } from '../cluster/objects.ts';
import { Dice } from './dice.ts';
import { DEAD_MEMBER_TIMEOUT_MS, FAULTS } from './faults.ts';
import { Fleet } from './fleet.ts';
import { Referee, RULES, type Rule } from './referee.ts';
import { playRound, schedule, type Round } from './rounds.ts';
import { faultTable, seconds } from './table.ts';

/** So that one replacement joins at once, and a second must wait for a dead member's slot. */
const SPARE_SLOTS = 1;
const FINAL_QUIET_MS = 15_000;

function numberIn(lowest: number, highest: number, whole: boolean): (text: string) => number {
  return (text) => {
    const value = text.trim() ? Number(text) : NaN;
    if (value >= lowest && value <= highest && (!whole || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Give a ${whole ? 'whole ' : ''}number from ${lowest} to ${highest}.`);
  };
}

const { seed, minutes, daemons, mode, lead } = new Command('npm run chaos --')
  .description('Runs real daemons on a real control plane under random faults, and checks the rules after each round.')
  .option(
    '--seed <n>',
    'decides the faults, their victims and their lengths',
    numberIn(0, 2 ** 32, true),
    randomInt(1e6),
  )
  .option('--minutes <m>', 'no round begins after this time', numberIn(0.01, 10_000, false), 1)
  .option('--daemons <n>', 'size of the clique', numberIn(3, 64, true), 8)
  .addOption(
    new Option('--mode <mode>', 'where the member list is').choices(['clique', 'status-names']).default('clique'),
  )
  .addOption(new Option('--lead <fault...>', 'only rounds about these faults').choices(FAULTS.map(({ name }) => name)))
  .parse()
  .opts<{ seed: number; minutes: number; daemons: number; mode: Mode; lead?: string[] }>();

// The reaper ends what has been started.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

async function play(fleet: Fleet, referee: Referee): Promise<Round[]> {
  const rounds: Round[] = [];
  for (let count = 0; count < daemons; count++) await fleet.add();
  if (!(await referee.agreement()) || !(await referee.quiet(5000))) return rounds;
  referee.judgeGate(0);

  const endsAt = Date.now() + minutes * 60_000;
  for (const { faults, dice } of schedule(seed, mode === 'clique', lead)) {
    const began = new Date().toISOString();
    const round = await playRound(fleet, referee, faults, dice);
    console.log(
      `${began} ${String(rounds.push(round)).padStart(3)}. ${round.faults.join(' + ')}: ${seconds(round.convergedMs)}`,
    );
    // After a violation, later rounds would only bury the evidence.
    if (referee.violations.size > 0) return rounds;
    if (Date.now() >= endsAt) break;
  }
  const lastRoundEnded = Date.now();
  await referee.quiet(FINAL_QUIET_MS);
  await referee.judge(lastRoundEnded, false);
  return rounds;
}

function keepEvidence({ domain, everyone }: Fleet, { versions }: Referee): string {
  const folder = mkdtempSync(join(tmpdir(), 'compute-domain-chaos-'));
  cpSync(join(domain.folder, 'pods'), folder, { recursive: true, filter: (path) => !path.endsWith('/run') });
  const lines = (items: object[]): string => items.map((item) => `${JSON.stringify(item)}\n`).join('');
  writeFileSync(join(folder, 'list.jsonl'), lines(versions));
  for (const { pod, proxy } of everyone) {
    writeFileSync(
      join(folder, pod.name, 'requests.jsonl'),
      lines(proxy.requests.map((seen) => ({ ...seen, token: undefined }))),
    );
  }
  return folder;
}

console.log(
  `Seed ${seed}: ${daemons} daemons for ${minutes} min (${mode}). IMEX, the kubelets and the controller are simulated.`,
);
const cluster = await startCluster();
const domain = await cluster.createDomain({
  mode,
  numNodes: daemons,
  probes: 'chart',
  maxNodes: daemons + SPARE_SLOTS,
  env: { DEAD_MEMBER_TIMEOUT: `${DEAD_MEMBER_TIMEOUT_MS / 1000}s` },
});
const fleet = new Fleet(domain, daemons, new Dice(`${seed}/clocks`));
const referee = new Referee(fleet);
const rounds = await play(fleet, referee);

if (referee.violations.size > 0) {
  console.log(`\n${await domain.describe()}\n\nAll logs, journals and requests are in ${keepEvidence(fleet, referee)}`);
}
console.log(`\nTime to converge, from the end of a round's faults:\n${faultTable(rounds).join('\n')}\n`);
for (const [rule, title] of Object.entries(RULES) as [Rule, string][]) {
  const violations = referee.violations.get(rule) ?? [];
  if (referee.judged.has(rule))
    console.log([`${violations.length > 0 ? '✖' : '✔'} ${title}`, ...violations].join('\n    '));
}
const failed = referee.violations.size;
console.log(`${referee.judged.size - failed} passed, ${failed} failed`);
await cluster.stop();
process.exit(failed > 0 ? 1 : 0);
