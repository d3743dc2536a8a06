import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assignBlame } from '../../../../src/host/core/blame.ts';
import { lookFrom } from './looks.ts';

const blames = (world) => Array.from({ length: world.size }, (_, self) => assignBlame(lookFrom(self, world)));
const atFault = (world) => blames(world).flatMap(({ on }, at) => (on.startsWith('own') ? [at] : []));

test('only the nodes at fault find themselves so', () => {
  for (const [world, expected] of [
    [{ size: 1 }, []],
    [{ size: 4 }, []],
    [{ size: 2, down: [1] }, [1]],
    [{ size: 3, down: [0, 1] }, [0, 1]],
    [{ size: 2, broken: ['01'] }, [0, 1]],
    [{ size: 5, broken: ['13'] }, [1, 3]],
    [{ size: 3, broken: ['12'], port: 'refused' }, [1, 2]],
    [{ size: 3, broken: ['01', '02'] }, [0]],
    [{ size: 5, broken: ['01', '02'] }, [0]],
    [{ size: 4, down: [3], broken: ['01', '02'] }, [0, 3]],
    [{ size: 5, broken: ['02', '03', '04', '12', '13', '14'] }, [0, 1]],
  ]) {
    assert.deepEqual(atFault(world), expected, JSON.stringify(world));
  }
});

test('in every network of five nodes, some node fails if a link is broken, and never one whose links all work', () => {
  const pairs = ['01', '02', '03', '04', '12', '13', '14', '23', '24', '34'];
  for (let choice = 1; choice < 2 ** pairs.length; choice++) {
    const broken = pairs.filter((_, bit) => choice & (1 << bit));
    const failing = atFault({ size: 5, broken });
    assert.ok(failing.length > 0 && failing.every((at) => broken.join().includes(String(at))), broken.join());
  }
});

test('the first sound node is the witness', () => {
  assert.deepEqual(
    blames({ size: 4, down: [0] }).map(({ witness }) => witness),
    [undefined, true, false, false],
  );
});

test('a node that nobody can dial is at fault, though its own row is whole', () => {
  const look = lookFrom(0, { size: 3 });
  for (const peer of [1, 2]) look.nodes[peer].row.connections[0] = 'NEVER_CONNECTED';
  assert.deepEqual(assignBlame(look), {
    on: 'own links',
    why: 'n0 has no connection to n1 (NEVER_CONNECTED), n2 (NEVER_CONNECTED)',
  });
  assert.equal(assignBlame({ ...look, self: 1 }).on, 'others');
});

test("a peer that is not ready is at fault, and the row of another job's IMEX is no evidence", () => {
  const look = lookFrom(0, { size: 2 });
  look.nodes[1].row.status = 'WAITING_FOR_RECOVERY';
  assert.deepEqual(assignBlame(look), { on: 'others', why: 'the IMEX of n1 is WAITING_FOR_RECOVERY', witness: true });
  const stranger = lookFrom(0, { size: 2, down: [1] });
  stranger.nodes[1].row = { status: 'READY', connections: ['CONNECTED', 'CONNECTED'] };
  assert.equal(assignBlame(stranger).why, "n1 runs no IMEX on the job's port");
});

test('without rows, the ports decide, and nothing is vouched for', () => {
  const blind = (self, world) => {
    const look = lookFrom(self, world);
    return assignBlame({
      ...look,
      noAnswer: 'it hangs',
      nodes: look.nodes.map((node) => ({ ...node, row: undefined })),
    });
  };
  const cutOff = { size: 3, broken: ['01', '02'] };
  assert.deepEqual([blind(0, cutOff).on, blind(1, cutOff).on], ['own links', 'others']);
  assert.deepEqual(blind(0, { size: 3 }), { on: 'unclear', why: 'it hangs, so nothing is known of n1, n2' });
});

test('an IMEX that waits for a full quorum is not at fault for a missing peer, and does not pass before it is READY', () => {
  const waiting = (world) => {
    const look = lookFrom(0, world);
    look.nodes[0].row.status = 'WAITING_FOR_PEERS';
    return assignBlame(look).on;
  };
  assert.deepEqual([waiting({ size: 2, down: [1] }), waiting({ size: 2 })], ['others', 'unclear']);
});
