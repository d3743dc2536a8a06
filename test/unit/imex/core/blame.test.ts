import assert from 'node:assert/strict';
import { test } from 'node:test';
import { blameLinks, isMismatch } from '../../../../src/imex/core/blame.ts';
import { fc } from '../../../property/runs.ts';

/** `ab` is a link from a to b. */
const links = (text, status = 'RECOVERING') => text.split(' ').map(([from, to]) => ({ from, to, status }));
const blamed = (text) => blameLinks(links(text)).map(({ culprit, nodes }) => `${culprit}: ${nodes.join('')}`);

test('a broken link is the fault of the end that has more of them', () => {
  assert.deepEqual(blamed('ad bd cd'), ['d: dabc']);
  assert.deepEqual(blamed('da db dc ad'), ['d: dabc']);
  assert.deepEqual(blamed('ab ac ad bc bd'), ['a: abcd', 'b: bacd']);
  assert.deepEqual(blamed('ax ay az bx by bz'), ['a: axyz', 'b: bxyz']);
});

test('a single pair and an even split have no culprit', () => {
  assert.deepEqual(blamed('ba ab'), ['null: ab']);
  assert.deepEqual(blamed('ab cd'), ['null: ab', 'null: cd']);
  assert.deepEqual(blamed('ax ay bx by'), ['null: abxy']);
});

test("a culprit's links do not count against the nodes at their other ends", () => {
  assert.deepEqual(blamed('ab ad ae bc'), ['a: abde', 'null: bc']);
});

test('the message names both ends, and the remedy follows the word of IMEX', () => {
  const [pair] = blameLinks([...links('ab'), ...links('ba', 'VERSION_MISMATCH')]);
  assert.equal(pair.message, 'a is not connected to b (VERSION_MISMATCH)');
  assert.match(pair.remedy, /same GPU driver version/);
  const [star] = blameLinks(links('za zb zc zd ze'));
  assert.equal(star.message, 'z is not connected to a, b, c and 2 more (RECOVERING)');
  assert.match(star.remedy, /IMEX runs on z/);
  assert.deepEqual(['AUTHENTICATING', 'AUTHENTICATION_ERROR', 'MAP_MISMATCH'].map(isMismatch), [false, true, true]);
});

test('every link is in a finding, and the order of the links changes nothing', () => {
  const node = fc.constantFrom(...'abcdefg');
  const link = fc.record({ from: node, to: node, status: fc.constantFrom('RECOVERING', 'INVALID', 'MAP_MISMATCH') });
  const holds = (all) => {
    const findings = blameLinks(all);
    assert.deepEqual(blameLinks(all.toReversed()), findings);
    for (const { from, to } of all) {
      assert.ok(from === to || findings.some(({ nodes }) => nodes.includes(from) && nodes.includes(to)));
    }
  };
  fc.assert(fc.property(fc.array(link, { maxLength: 30 }), holds));
});
