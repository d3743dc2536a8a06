import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readMatrix } from '../../../../src/imex/core/matrix.ts';
import { imexLines } from '../../../../src/commands/local/text.ts';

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
const shown = (matrix) => imexLines({ configPath: '/c', state: 'READY', matrix }).slice(2);

test('rows get the names of members, empty slots go, and a word that is new gets a mark', () => {
  const output = reply([
    ['READY', 'CONNECTED', 'CONNECTED', 'NEVER_CONNECTED', 'RECOVERING'],
    ['READY', 'AUTH_ERROR', 'CONNECTED', 'NEVER_CONNECTED'],
    UNAVAILABLE,
    UNAVAILABLE,
  ]);
  assert.deepEqual(shown(readMatrix(output, HOSTS, MEMBERS)), [
    '     NODE      STATE        VERSION  0 1 3',
    '  0  a         READY        580.1    - C R',
    '  1  b         READY        580.1    a - ?',
    '  3  10.0.0.4  UNAVAILABLE  -        I I -',
    "  From the row's node to the column's: C CONNECTED, R RECOVERING, a AUTH_ERROR, I INVALID, ? no word from IMEX",
    '  An UNAVAILABLE node could not be asked from here, so its row says nothing about its connections.',
    '  IMEX calls the domain DEGRADED. It has 1 empty slot, and is never UP with any.',
  ]);
});

test('a peer that has left, and that IMEX still reaches, is shown', () => {
  const { rows } = readMatrix(reply([['READY'], ['READY'], ['READY']]), HOSTS, MEMBERS);
  assert.deepEqual(rows[2], { ...rows[2], host: 'slot-2', node: null, address: null });
});

test('a full rack fits 100 columns', () => {
  const rows = Array.from({ length: 18 }, () => ['READY', ...Array(18).fill('CONNECTED')]);
  const members = rows.map((_, at) => ({ node: `gb200-rack-017-compute-tray-${at}`, address: `slot-${at}` }));
  for (const line of shown(readMatrix(reply(rows), '', members))) assert.ok(line.length <= 100, line);
});

test('output of another shape is no matrix, and odd rows are survived', () => {
  for (const output of ['', 'Failed to connect', '{"nodes":', '{"nodes":null}', '{"nodes":"abc"}', '{"nodes":{}}']) {
    assert.equal(readMatrix(output, HOSTS, MEMBERS), undefined, output);
  }
  const odd = '{"nodes":{"0":null,"1":{"host":"\\u001b[2J","status":7,"connections":{"0":null}},"x":{}}}';
  assert.deepEqual(shown(readMatrix(odd, HOSTS, MEMBERS)).slice(1, 3), [
    '  0             UNKNOWN  -        - ?',
    '  1  \\u001b[2J  UNKNOWN  -        ? -',
  ]);
});
