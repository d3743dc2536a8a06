import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Metrics } from '../../../src/supervisor/metrics.ts';
import { fc } from '../../property/runs.ts';

const VIEW = {
  version: '1.2.3',
  domain: null,
  index: 0,
  ready: true,
  reason: 'IMEXReady',
  secondsToReady: null,
  foreignImex: false,
  peers: [],
  hold: null,
  unproved: null,
  connectionsUnknown: null,
  supervisorRestarts: 0,
  droppedLogLines: 0,
  lastApiContact: null,
};
const peer = (index, node, connection) => ({ index, node, status: 'Ready', connection });

/** The samples whose name begins with `name`, without the common prefix. */
async function samples(metrics, name, view = {}) {
  const { body } = await metrics.render({ ...VIEW, ...view });
  const lines = body.split('\n').filter((line) => line.startsWith(`compute_domain_daemon_${name}`));
  return lines.map((line) => line.replace('compute_domain_daemon_', ''));
}

test('counts go on from the record of release 0.2.0, and from our own', async () => {
  const first = new Metrics([
    { kind: 'restart', reason: 'exited', count: 2 },
    { kind: 'dead-member', action: 'marked', node: 'b', count: 1 },
  ]);
  first.measure({ kind: 'restart', reason: 'exited' });
  first.measure({ kind: 'api-request', verb: 'get', code: 200 });
  const second = new Metrics(JSON.parse(JSON.stringify(first.counts)));
  second.measure({ kind: 'restart', reason: 'identity' });

  assert.equal(second.imexRestarts, 4);
  assert.deepEqual(await samples(second, 'imex_restarts'), [
    'imex_restarts_total{reason="exited"} 3',
    'imex_restarts_total{reason="identity"} 1',
    'imex_restarts_total{reason="unresponsive"} 0',
  ]);
  assert.deepEqual(await samples(second, 'dead'), ['dead_members_by_node_total{action="marked",peer_node="b"} 1']);
  assert.deepEqual(await samples(first, 'api'), ['api_requests_total{verb="get",code="200"} 1']);
});

test('a damaged count costs only itself', () => {
  const field = (...sound) => fc.oneof(fc.constantFrom(...sound), fc.jsonValue());
  const damaged = fc.record({
    kind: field('signal-sent', 'dead-member', 'api-request'),
    reason: field('swap'),
    action: field('marked'),
    node: field('b'),
    count: field(1, -1, 0.5),
  });
  fc.assert(
    fc.property(fc.array(fc.oneof(damaged, fc.jsonValue())), fc.jsonValue(), (counts, junk) => {
      assert.equal(new Metrics([...counts, { kind: 'restart', reason: 'exited', count: 7 }]).imexRestarts, 7);
      assert.equal(new Metrics(junk).imexRestarts, 0);
    }),
  );
});

test("a node's name cannot act on a terminal, or add a sample", async () => {
  const node = 'b\u009b31m\u2028\u202e"} 1\nforged';
  const metrics = new Metrics();
  metrics.measure({ kind: 'dead-member', action: 'marked', node });
  const view = { ...VIEW, peers: [peer(1, node, 'CONNECTED')], hold: { peers: [node], culprit: node, message: '' } };
  const { body } = await metrics.render(view);
  assert.doesNotMatch(body, /[\u009b\u2028\u202e]|^forged/m);
  assert.ok(body.includes(String.raw`peer_node="b\\u009b31m\\u2028\\u202e\"} 1\\nforged",status="Ready"} 1`));
});

test('what is unknown, or has gone, has no sample', async () => {
  const metrics = new Metrics();
  const peers = [peer(1, 'b', 'CONNECTED'), peer(2, 'c', 'RECOVERING'), peer(3, 'd', null)];
  assert.deepEqual(await samples(metrics, 'peer_connected', { peers }), [
    'peer_connected{index="1"} 1',
    'peer_connected{index="2"} 0',
  ]);
  assert.deepEqual(await samples(metrics, 'peer'), []);
  assert.deepEqual(await samples(metrics, 'time_to_ready'), []);
  assert.deepEqual(await samples(metrics, 'time_to_ready', { secondsToReady: 0.5 }), ['time_to_ready_seconds 0.5']);
});

test('a hold names its culprit, and the usual wait at the start is none', async () => {
  const held = (peers, culprit) => samples(new Metrics(), 'held', { hold: { peers, culprit, message: '' } });
  assert.deepEqual(await held(['b'], 'b'), ['held{culprit="b"} 1']);
  assert.deepEqual(await held([], null), ['held{culprit=""} 0']);
  assert.deepEqual(await samples(new Metrics(), 'released', { unproved: 'no answer' }), ['released_unproved 1']);
});
