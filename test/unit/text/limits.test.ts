import assert from 'node:assert/strict';
import { test } from 'node:test';
import { KIB, MIB, parseJson, parseJsonOrUndefined } from '../../../src/text/limits.ts';
import { fc } from '../../property/runs.ts';

const depthOf = (value) =>
  typeof value === 'object' && value ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;

test('each limit has a refusal that names it', () => {
  const parse = (text, limits) => () => parseJson(text, 'the reply', { maxLength: MIB, ...limits });
  assert.throws(parse(`"${'a'.repeat(KIB)}"`, { maxLength: KIB }), /the reply is larger than the limit of 1 KiB$/);
  assert.throws(parse('['.repeat(5000) + ']'.repeat(5000)), /nested deeper than the limit of 64 levels$/);
  assert.throws(parse('[{},{},{}]', { maxValues: 3 }), /more than the limit of 3 values$/);
  assert.throws(parse('{"token": secret}'), { message: 'the reply is not valid JSON' });
  assert.equal(parseJsonOrUndefined(undefined, { maxLength: KIB }), undefined);
});

test('any JSON parses at its own depth and is refused at one less, whatever its strings hold', () => {
  const tricky = fc.string({ unit: fc.constantFrom(...'"\\[]{},a') });
  fc.assert(
    fc.property(fc.array(fc.oneof(fc.jsonValue(), tricky, fc.dictionary(tricky, fc.array(tricky)))), (value) => {
      const text = JSON.stringify(value);
      const limits = { maxLength: text.length, maxDepth: depthOf(value) };
      assert.deepEqual(parseJson(text, 'it', limits), JSON.parse(text));
      assert.throws(() => parseJson(text, 'it', { ...limits, maxDepth: limits.maxDepth - 1 }), /nested/);
    }),
  );
});
