// The gate's promise, judged from the server's list and the true state of the links.
import assert from 'node:assert/strict';
import { nameOf } from './server.ts';

const NOT_READY_MS = 10_000;

const isReady = (entries, node) =>
  entries.some((entry) => nameOf(entry) === node.name && entry.ipAddress === node.address && entry.status === 'Ready');

export function noteReleases({ nodes, server }) {
  for (const node of nodes) if (node.imex && isReady(server.entries, node)) node.imex.released = true;
}

/** The addresses that need not hold this IMEX: it has been connected to them, or rule 4 or 5 excuses them. */
function excusedFor(imex, members) {
  const isLostByMost = ({ address }) => {
    const others = members.filter((other) => other.ready && other.address !== address);
    const lost = others.filter(
      (other) => imex.connected.has(other.address) && imex.lostBy.get(address)?.has(other.address),
    );
    return 2 * lost.length > others.length;
  };
  const unproved = imex.wasInDoubt ? imex.reached : [];
  return new Set([...imex.connected, ...unproved, ...members.filter(isLostByMost).map(({ address }) => address)]);
}

/**
 * Judges a write to the list as it is planned, and returns the function that judges it once it has been applied.
 * `sawReadyAt` has the last time at which the daemon's list had each address Ready.
 */
export function judgeWrite({ node, view, now, world }, write, sawReadyAt) {
  const { imex } = node;
  const members = (write.list?.entries ?? []).filter(
    (entry) => entry.clique === node.clique && entry.node !== node.name,
  );
  const excused = imex && excusedFor(imex, members);
  if (write.kind === 'set-status' && !write.ready && view.imexReady && imex.wroteReady) {
    assert.ok(node.hadPatchesRefused, `${node.name} took its release back`);
  }
  for (const { address } of write.kind === 'release' && !imex.released ? members : []) {
    const isRecent = now - (sawReadyAt.get(address) ?? -Infinity) < NOT_READY_MS;
    assert.ok(excused.has(address) || !isRecent, `${node.name} asked for its release just after ${address} was Ready`);
  }

  return (before) => {
    const { entries } = world.server;
    if (isReady(before, node) || !isReady(entries, node)) return;
    assert.ok(imex, `${node.name} wrote Ready with no IMEX`);
    const others = entries.filter((entry) => entry.cliqueID === node.clique && nameOf(entry) !== node.name);
    for (const { ipAddress, status } of imex.released ? [] : others) {
      assert.ok(
        status !== 'Ready' || excused.has(ipAddress),
        `${node.name} was released without a link to ${ipAddress}`,
      );
    }
    imex.released = imex.wroteReady = true;
  };
}
