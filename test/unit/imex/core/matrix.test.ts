import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fc } from '../../../property/runs.ts';
import { addressesIn, parseMatrix, withMembers } from '../../../../src/imex/core/matrix.ts';

const HOSTS =
  '# 10.9.9.9 slot-0\n10.0.0.1 slot-0\n10.0.0.2\tb Slot-1 # b\r\n127.0.0.2 slot-2\n10.0.0.4 slot-3\n10.9.9.9 slot-3\n';
const MEMBERS = [
  { node: 'a', address: '10.0.0.1' },
  { node: 'b', address: '10.0.0.2' },
];

function reply(rows) {
  const nodes = rows.map(([status, ...words], at) => ({
    status,
    host: `slot-${at}`,
    version: status === 'READY' ? '580.1' : '',
    connections: { ...words.map((word) => ({ status: word })) },
  }));
  return `a warning\n${JSON.stringify({ nodes: { ...nodes }, status: 'DEGRADED' })}\n`;
}
const UNAVAILABLE = ['UNAVAILABLE', 'INVALID', 'INVALID', 'INVALID', 'INVALID'];
const named = (output) => withMembers(parseMatrix(output), addressesIn(HOSTS), MEMBERS);

test('rows get the names of members, empty slots go, and a word that is new is kept', () => {
  const { rows, emptySlots, status } = named(
    reply([
      ['READY', 'CONNECTED', 'CONNECTED', 'NEVER_CONNECTED', 'RECOVERING'],
      ['READY', 'NEW_WORD', 'CONNECTED', 'NEVER_CONNECTED'],
      UNAVAILABLE,
      UNAVAILABLE,
    ]),
  );
  assert.deepEqual([emptySlots, status], [1, 'DEGRADED']);
  assert.deepEqual(
    rows.map(({ position, node, address, version, connections }) => [position, node, address, version, connections]),
    [
      [0, 'a', '10.0.0.1', '580.1', { 1: 'CONNECTED', 3: 'RECOVERING' }],
      [1, 'b', '10.0.0.2', '580.1', { 0: 'NEW_WORD' }],
      [3, null, '10.0.0.4', null, { 0: 'INVALID', 1: 'INVALID' }],
    ],
  );
});

test('a peer that has left, and that IMEX still reaches, is shown', () => {
  const { rows } = named(reply([['READY'], ['READY'], ['READY']]));
  assert.deepEqual(rows[2], { ...rows[2], host: 'slot-2', node: null, address: null });
});

test('output of another shape, or past a limit, is no matrix', () => {
  const withRow = (value) => `{"nodes":{"0":{"extra":${value}}}}`;
  const shapes = ['', 'Failed to connect', '{"nodes":', '{"nodes":null}', '{"nodes":"abc"}', '{"nodes":{}}'];
  const deep = withRow(`${'['.repeat(5000)}${']'.repeat(5000)}`);
  const wide = withRow(`[${'0,'.repeat(1_000_000)}0]`);
  const long = reply(Array.from({ length: 2000 }, () => ['READY']));
  assert.notEqual(parseMatrix(withRow('[[0]]')), undefined);
  for (const output of [...shapes, deep, wide, long]) assert.equal(parseMatrix(output), undefined, output.slice(0, 40));
});

test('no value in any place makes it throw, or pass on more than a word', () => {
  const places = (value) => [value, { status: value, version: value, connections: { 1: value, 2: { status: value } } }];
  fc.assert(
    fc.property(fc.jsonValue(), (value) => {
      for (const given of places(value)) {
        const [{ status, version, connections }] = parseMatrix(JSON.stringify({ nodes: { 0: given } })).rows;
        for (const word of [status, version ?? '1', ...Object.values(connections)])
          assert.match(word, /^[\w.+-]{1,40}$/);
      }
    }),
  );
});

test('every word of a matrix is read back at its place', () => {
  const word = fc.stringMatching(/^[A-Z_]{1,20}$/);
  fc.assert(
    fc.property(fc.array(fc.array(word, { minLength: 1 }), { minLength: 1 }), (given) => {
      const expected = given.map(([status, ...words], at) => [status, words.filter((_, other) => other !== at)]);
      const { rows } = parseMatrix(reply(given));
      assert.deepEqual(
        rows.map(({ status, connections }) => [status, Object.values(connections)]),
        expected,
      );
    }),
  );
});
