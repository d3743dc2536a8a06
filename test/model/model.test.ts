// MODEL_SEED and MODEL_RUNS explore further than the fixed seed does. MODEL_SHRINK=false reports a failure sooner.
import { test } from 'node:test';
import fc from 'fast-check';
import { GATE_MOVES, MOVES } from './moves.ts';
import { World } from './world.ts';

const seed = Number(process.env.MODEL_SEED ?? 1);
const numRuns = Number(process.env.MODEL_RUNS ?? 40);
const endOnFailure = process.env.MODEL_SHRINK === 'false';

function historyOf(names, maxLength) {
  const name = fc.oneof(...names.map((one) => ({ weight: MOVES[one][0], arbitrary: fc.constant(one) })));
  return fc.array(fc.tuple(name, fc.nat(5), fc.nat(150)), { maxLength, size: 'max' });
}

const SETUPS = {
  'a clique': { store: 'clique', cliques: 'aaa' },
  'a clique with more daemons than slots': { store: 'clique', cliques: 'aaaaa' },
  'a status that two cliques share': { store: 'status', cliques: 'aaabb' },
  'a status, by addresses': { store: 'status', cliques: 'aaab', byAddresses: true },
};

function play(world, moves) {
  for (const [move, node, amount] of moves) MOVES[move][1](world, world.nodes[node % world.nodes.length], amount);
}

for (const [name, setup] of Object.entries(SETUPS)) {
  test(`${name}: the rules hold under any faults, and all agree once they stop`, () => {
    const history = fc.oneof(historyOf(Object.keys(MOVES), 120), historyOf(GATE_MOVES, 40));
    const property = fc.property(history, fc.constantFrom(0, 20_000), (moves, unresponsiveTimeoutMs) => {
      const world = new World({ ...setup, unresponsiveTimeoutMs });
      play(world, moves);

      world.heal();
      world.runUntilQuiet();
      world.assertAgreement();
    });
    fc.assert(property, { seed, numRuns, includeErrorInReport: true, endOnFailure });
  });

  test(`${name}: with no fault and in any order, all who have a slot are released at once`, () => {
    const order = historyOf(['runBriefly', 'seeStaleList', 'seePods', 'tick', 'answer', 'serve', 'reply'], 40);
    const property = fc.property(order, (moves) => {
      const world = new World(setup);
      play(world, moves);
      // A SIGUSR1 may have to wait for IMEX's window, but nobody has to wait for the gate's patience to end.
      world.run(9500);
      world.assertAgreement();
    });
    fc.assert(property, { seed, numRuns: Math.ceil(numRuns / 4), includeErrorInReport: true, endOnFailure });
  });
}
