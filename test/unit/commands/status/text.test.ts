import assert from 'node:assert/strict';
import { test } from 'node:test';
import { domainLines } from '../../../../src/commands/status/text.ts';
import { summarizeDomain } from '../../../../src/domain/core/summary.ts';
import { ago, cutOff, domain, NOW, rack, report } from '../../domain/cluster-facts.ts';

const trays = (name) => Array.from({ length: 18 }, (_, at) => `gb200-${name}-compute-tray-${at + 10}`);
const [LEFT, RIGHT] = [trays('rack1'), trays('rack2')];
const linesOf = (racks, style) => {
  const facts = domain({
    cliqueEntries: racks.flatMap(({ cliqueEntries }) => cliqueEntries),
    pods: racks.flatMap(({ pods }) => pods),
  });
  return domainLines(summarizeDomain(facts), [], { now: NOW, ...style }).map((line) => line.text ?? line);
};

/** A rack whose last tray is cut off, and has an IMEX that keeps exiting with a long error. */
function troubled(id, nodes) {
  const message = `nvidia-imex exited with code 1: ${'a long story '.repeat(40)}NV_ERR_IN_USE`;
  const history = [90, 80, 70, 60, 50].map((seconds) => ({ at: ago(seconds), reason: 'IMEXExited', message }));
  const spoil = { [nodes[17]]: { report: report('IMEXExited', { message, imexRestarts: 5, history }) } };
  const parts = rack(`6a130f54-faaa-4b8f-847f-be44ab70f917.${id}`, nodes, { broken: cutOff(nodes[17], nodes), spoil });
  parts.cliqueEntries[17].ready = false;
  return parts;
}

test('36 nodes with two faults fit 110 by 40, with the faults first and their causes whole', () => {
  const lines = linesOf([troubled(1, LEFT), troubled(2, RIGHT)], { width: 110 });
  const shown = lines.join('\n');
  assert.ok(lines.length < 40 && lines.every((line) => line.length <= 110), shown);
  assert.match(lines[2], /rack1-compute-tray-27 .*NotReady +IMEXExited .* 5$/);
  assert.equal(shown.split('Problems')[1].match(/NV_ERR_IN_USE$/gm).length, 2);
  assert.equal(shown.match(/Read IMEX's last error/g).length, 1);
  assert.equal(shown.match(/17 members with no known fault/g).length, 2);
});

test('a troubled clique comes first, and many healthy ones take one line', () => {
  const healthy = [1, 2, 3, 4, 5].map((id) => rack(`0.${id}`, trays(`spare${id}`)));
  const lines = linesOf([...healthy, troubled(1, LEFT)], { width: 100 });
  assert.match(lines[0], /^Clique 6a13/);
  assert.match(lines.join('\n'), /^5 other cliques\n +90 members with no known fault/m);
});

test('a pipe gets every member and the whole history, and --problems only the faults', () => {
  const racks = [troubled(1, LEFT), rack('y', RIGHT)];
  const listed = (style) => linesOf(racks, style).flatMap((line) => /^ +(\S+) +\d+ +127/.exec(line)?.[1] ?? []);
  assert.deepEqual(listed({}), [LEFT[17], ...LEFT.slice(0, 17), ...RIGHT]);
  assert.match(linesOf(racks, {}).join('\n'), /^History\n.*\n.*tray-27 +2020-05-31T23:58:30Z +IMEXExited .*IN_USE$/m);
  for (const width of [undefined, 100]) assert.deepEqual(listed({ width, problemsOnly: true }), [LEFT[17]]);
});

test('where nothing needs to wrap or fold, a terminal and a pipe get the same lines', () => {
  const racks = [rack('x', ['a', 'b', 'c'], { broken: ['b c'] })];
  assert.deepEqual(linesOf(racks, { width: 200 }), linesOf(racks, {}));
});
