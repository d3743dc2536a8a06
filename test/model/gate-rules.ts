// The gate's promise, judged from the server's list and the true state of the links.
import assert from 'node:assert/strict';
import { nameOf } from './server.ts';

const NOT_READY_MS = 10_000;

const isReady = (entries, node) =>
  entries.some((entry) => nameOf(entry) === node.name && entry.ipAddress === node.address && entry.status === 'Ready');

/** `imex` is the one that ran when the write was planned, and `before` the entries that the write has changed. */
export function assertReleaseIsSound(world, node, imex, before) {
  const { entries } = world.server;
  if (isReady(before, node) || !isReady(entries, node)) return;
  assert.ok(imex, `${node.name} wrote Ready with no IMEX`);
  const others = entries.filter((entry) => entry.cliqueID === node.clique && nameOf(entry) !== node.name);
  for (const { ipAddress: address, status } of imex.released ? [] : others) {
    if (status !== 'Ready' || imex.connected.has(address)) continue;
    const unproved = imex.wasInDoubt && imex.reached.has(address);
    const isExcused = unproved || (others.length > 1 && imex.heardLost.has(address));
    assert.ok(isExcused, `${node.name} was released beside the Ready ${address}, to which it was never connected`);
  }
  imex.released = imex.wroteReady = true;
}

/** Judges a write as it is planned. `sawReadyAt` has the last time at which the daemon's list had each address Ready. */
export function assertWriteObeysGate({ node, view, now, world }, write, sawReadyAt) {
  const { imex } = node;
  if (write.kind === 'set-status' && !write.ready && view.imexReady && imex.wroteReady) {
    assert.ok(node.hadPatchesRefused, `${node.name} took its release back`);
  }
  if (write.kind !== 'release' || imex.released) return;
  for (const { address, clique } of world.nodes) {
    if (address === node.address || clique !== node.clique || imex.connected.has(address)) continue;
    const isExcused = imex.heardLost.has(address) || (imex.wasInDoubt && imex.reached.has(address));
    const isRecent = now - (sawReadyAt.get(address) ?? -Infinity) < NOT_READY_MS;
    // A member that has left need not be waited for.
    const hasLeft = !write.list.entries.some((entry) => entry.address === address);
    assert.ok(isExcused || !isRecent || hasLeft, `${node.name} was released just after ${address} was last Ready`);
  }
}

export function noteReleases({ nodes, server }) {
  for (const node of nodes) if (node.imex && isReady(server.entries, node)) node.imex.released = true;
}
