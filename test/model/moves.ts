// The steps from which fast-check builds a history. Each acts on one node, with one number to vary it.
import { suspicionOf } from '../../src/cluster/core/suspicion.ts';
import { nameOf } from './server.ts';

const FATES = ['conflict', 'unreported', 'dropped', 'throttled', 'forbidden'];

const withDaemon = (move) => (world, node, amount) => node.daemon?.alive && move(node.daemon, amount);
const withImex = (move) => withDaemon((daemon, ...rest) => daemon.node.imex && move(daemon.node.imex, daemon, ...rest));

function setStopped(imex, daemon, stopped, noticed) {
  imex.stopped = stopped;
  imex.run(daemon.world.now);
  if (noticed) daemon.turn({ kind: 'run-state', stopped });
}

/** Time in which nobody gets to do anything. */
function jump(world, _, amount) {
  world.now += 20 * amount;
  for (const node of world.nodes) node.ableSince = world.now;
}

function mistreat(daemon, amount) {
  daemon.serve(FATES[amount % FATES.length]);
  daemon.node.ableSince = daemon.world.now;
}

/** It lives, and looks dead to every other node. */
function hide({ cuts, nodes }, node) {
  node.kubeletIsDown = true;
  for (const { name } of nodes) cuts.add(`${name} ${node.name}`);
}

function outageAtSuspicion(world, node, amount) {
  hide(world, node);
  const suspected = () => suspicionOf(world.server.pods.get(node.podUid));
  for (let rounds = 0; rounds < 40 && !suspected(); rounds++) world.run(250);
  world.run(15_000 + 100 * amount, world.nodes, amount % 2);
  world.run(2000);
}

/** Hidden from all, and cut off from the server too for about the timeout. */
function vanishForAWhile(world, node, amount) {
  hide(world, node);
  world.run(10_000 + 100 * amount, amount % 3 ? [node] : world.nodes, amount % 2);
}

function cutLink({ cuts, nodes }, { name }, amount) {
  const other = nodes[amount % nodes.length].name;
  cuts.add(`${other} ${name}`).add(`${name} ${other}`);
}

/** Two nodes lose their link and their IMEXes, and ask for their release while neither can reach the server. */
function raceForRelease(world, node, amount) {
  const other = world.nodes[amount % world.nodes.length];
  cutLink(world, node, amount);
  for (const { daemon } of [node, other]) if (daemon?.alive) daemon.exit();
  world.run(3000);
  world.run(20_000, [node, other]);
}

/** A node's release is on its way for so long that a newcomer, which cannot reach it, joins and is released. */
function overtakeRelease(world, node, amount) {
  const other = world.nodes[amount % world.nodes.length];
  if (other === node || !node.daemon?.alive || !other.daemon) return;
  world.powerOff(other);
  world.server.deletePod(other.podUid);
  world.server.rewrite((entries) => entries.filter((entry) => nameOf(entry) !== other.name));
  node.daemon.exit();
  world.run(500);
  world.run(20_000, [node]);
  cutLink(world, node, amount);
  world.newPod(other);
  world.run(20_000, [node]);
}

/** A node is held by a sound member, which is then marked NotReady and takes a few seconds to object. */
function markWrongly(world, node, amount) {
  const member = world.nodes[amount % world.nodes.length];
  cutLink(world, node, amount);
  if (node.daemon?.alive) node.daemon.exit();
  world.run(20_000);
  world.server.rewrite((entries) =>
    entries.map((one) => (nameOf(one) === member.name ? { ...one, status: 'NotReady' } : one)),
  );
  world.run(3000, [member]);
}

/** Name: [weight, move]. */
export const MOVES = {
  runBriefly: [10, (world, _, amount) => world.run(250 * (1 + (amount % 6)))],
  run: [6, (world, _, amount) => world.run(200 * amount)],
  runCutOff: [4, (world, node, amount) => world.run(200 * amount, [node], amount % 2)],
  runWithoutServer: [2, (world, _, amount) => world.run(200 * amount, world.nodes, amount % 2)],
  jump: [3, jump],
  everybodyLooks: [6, (world) => world.nodes.forEach((node) => node.daemon?.alive && node.daemon.seeList())],
  seeStaleList: [4, withDaemon((daemon, amount) => daemon.seeList(1 + (amount % 3)))],
  seePods: [2, withDaemon((daemon) => daemon.seePods())],
  tick: [4, withDaemon((daemon) => daemon.tick())],
  answer: [4, withDaemon((daemon) => daemon.answer())],
  serve: [6, withDaemon((daemon) => daemon.serve())],
  mistreatWrites: [6, withDaemon(mistreat)],
  reply: [5, withDaemon((daemon) => daemon.reply())],

  prune: [3, ({ server }, node) => server.rewrite((entries) => entries.filter((entry) => nameOf(entry) !== node.name))],
  wipe: [2, ({ server }) => server.rewrite(() => [])],
  deleteClique: [1, ({ server }) => server.deleteClique()],
  stealSlot: [
    1,
    ({ server }, node) => {
      const thief = { [server.inCliques ? 'nodeName' : 'name']: `thief-${server.history.length}` };
      const ipAddress = `10.1.0.${server.history.length % 250}`;
      server.rewrite((entries) => entries.map((e) => (nameOf(e) === node.name ? { ...e, ...thief, ipAddress } : e)));
    },
  ],

  cutOneWay: [2, ({ cuts, nodes }, node, amount) => cuts.add(`${nodes[amount % nodes.length].name} ${node.name}`)],
  hide: [2, hide],
  vanishForAWhile: [2, vanishForAWhile],
  outageAtSuspicion: [1, outageAtSuspicion],
  cutLink: [3, cutLink],
  markWrongly: [2, markWrongly],
  raceForRelease: [1, raceForRelease],
  overtakeRelease: [1, overtakeRelease],
  /** It stays silent until the daemon lists again. */
  stallWatches: [
    3,
    (_, node, amount) =>
      node.daemon?.view && (node.stalled = new Set([['pods'], ['list'], ['pods', 'list']][amount % 3])),
  ],
  refusePodPatches: [1, (_, node) => Object.assign(node, { patchesAreRefused: !node.patchesAreRefused })],
  failMatrix: [1, (_, node) => (node.matrixFails = !node.matrixFails)],
  damageRecord: [
    2,
    withDaemon((daemon) => Object.assign(daemon, { actionsLeft: 0 }) && (daemon.node.recordIsDamaged = true)),
  ],
  mendCuts: [1, ({ cuts }) => cuts.clear()],
  loseKubelet: [3, (_, node) => (node.kubeletIsDown = !node.kubeletIsDown)],
  skewClock: [2, (_, node, amount) => (node.wallClockMs = (amount - 75) * 10_000)],

  killSupervisor: [3, withDaemon((daemon, amount) => (daemon.actionsLeft = amount % 6))],
  crashBetweenSteps: [
    2,
    withDaemon((daemon, amount) => {
      daemon.actionsLeft = amount % 6;
      daemon.node.diesWithImex = true;
    }),
  ],
  restartContainer: [1, (world, node) => world.restartContainer(node)],
  replacePod: [4, (world, node) => node.daemon && world.newPod(node)],
  drain: [3, withDaemon((daemon) => daemon.terminate())],
  powerOff: [2, (world, node) => world.powerOff(node)],
  hideAndDie: [1, (world, node, amount) => (hide(world, node), world.run(100 * amount), world.powerOff(node))],
  disk: [2, (_, node, amount) => (node.disk = ['good', 'good', 'full', 'torn'][amount % 4])],

  killImex: [2, withImex((_, daemon) => daemon.exit())],
  hangImex: [1, withImex((imex) => (imex.hung = !imex.hung))],
  stopImex: [2, withImex((imex, daemon, amount) => setStopped(imex, daemon, true, amount % 2))],
  stopImexAtSignal: [3, withImex((imex) => (imex.stopsAtSignal = true))],
  continueImex: [3, withImex((imex, daemon) => setStopped(imex, daemon, false, true))],
};

/** The moves that bring nodes to the gate, and disturb them there. */
export const GATE_MOVES = `run runBriefly runCutOff seeStaleList tick answer serve mistreatWrites reply
  cutLink cutOneWay hide mendCuts raceForRelease overtakeRelease markWrongly failMatrix
  replacePod killImex killSupervisor damageRecord wipe prune stallWatches`.split(/\s+/);
