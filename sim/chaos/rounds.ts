import { setTimeout as delay } from 'node:timers/promises';
import { Dice } from './dice.ts';
import { FAULTS, WIPES, type ChaosFault } from './faults.ts';
import type { Fleet } from './fleet.ts';
import type { Referee } from './referee.ts';

/** Longer than a daemon holds an annotation back. */
const QUIET_MS = 4000;

export interface Round {
  /** The first is the one that the round is about. */
  faults: string[];
  /** From the end of the last fault until all agreed. Undefined if they never did. */
  convergedMs: number | undefined;
}

/** Deals the faults like cards, so that each has its turn before any has a second. */
export function* schedule(
  seed: number,
  hasClique: boolean,
  leads?: string[],
): Generator<{ faults: ChaosFault[]; dice: Dice }, never> {
  const dice = new Dice(String(seed));
  const deck = FAULTS.filter(({ name }) => hasClique || name !== 'clique deleted');
  const leading = leads ? FAULTS.filter(({ name }) => leads.includes(name)) : deck;
  for (let round = 0; ;) {
    for (const lead of dice.shuffled(leading)) {
      const company = lead.area === 'api' ? dice.between(1, 2) : dice.pick([0, 0, 1, 2]);
      const others = dice
        .shuffled(deck.filter((fault) => fault !== lead && accompanies(fault, lead)))
        .slice(0, company);
      yield { faults: [lead, ...others], dice: new Dice(`${seed}/${round++}`) };
    }
  }
}

/** A member that is partitioned keeps one way to show life, which no other fault of its round may take. */
function accompanies({ area }: ChaosFault, lead: ChaosFault): boolean {
  return area === 'node' || (area === 'list' && lead.area !== 'network');
}

/** Injects the faults so that they overlap, ends them, and has the referee judge what follows. */
export async function playRound(fleet: Fleet, referee: Referee, faults: ChaosFault[], dice: Dice): Promise<Round> {
  const began = Date.now();
  for (const surplus of fleet.members.slice(fleet.size)) await fleet.dismiss(surplus);
  const victims = dice.shuffled(fleet.members);
  // All at their own times: one that waits for a daemon must not hold up the end of another, which that daemon awaits.
  const course = async (fault: ChaosFault, at: number): Promise<void> => {
    const victim = fault.area === 'api' ? victims[0] : victims.shift();
    if (!victim) return;
    const [startMs, holdMs] = [at && dice.between(0, 1500), dice.between(2000, 9000)];
    const own = new Dice(String(dice.between(0, 2 ** 31)));
    await delay(startMs);
    if (fault.disablesVictim) fleet.disabled.add(victim.pod.address);
    const heal = await fault.inject({ fleet, victim, dice: own });
    if (!heal) return;
    await delay(holdMs);
    await heal();
  };
  await referee.faults(faults.map(course));

  const healedAt = performance.now();
  const convergedMs = (await referee.slots()) && (await referee.agreement()) ? performance.now() - healedAt : undefined;
  // A daemon that has yet to notice a fault also looks as if it agreed, so they must agree after the quiet too.
  if (convergedMs !== undefined && (await referee.quiet(QUIET_MS))) await referee.agreement();
  const names = faults.map(({ name }) => name);
  await referee.judge(began, !(names.length === 1 && WIPES.includes(names[0] ?? '')));
  return { faults: names, convergedMs };
}
