import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { jsonLines, printLines, wrapped } from '../../../src/text/terminal.ts';

test('wrapped text fits, and loses nothing unless it has too many lines, and then not its end', () => {
  const words = fc.array(fc.stringMatching(/^[a-z]{1,50}$/), { minLength: 1, maxLength: 20 });
  fc.assert(
    fc.property(words, fc.integer({ min: 24, max: 100 }), (parts, width) => {
      const text = parts.join(' ');
      const [whole, cut] = [wrapped(text, width, '  ', Infinity), wrapped(text, width, '  ', 2)];
      assert.equal(whole.join('').replaceAll(' ', ''), parts.join(''));
      assert.ok([...whole, ...cut].every((line) => line.length <= width));
      assert.ok(cut.length <= 2 && cut.at(-1).endsWith(text.at(-1)));
    }),
  );
});

test('a coloured line is escaped like any other, and has no colour in a pipe', () => {
  let written = '';
  printLines({ write: (text) => (written += text) }, [{ text: 'a\u001b[2J', colour: 'red' }, 'b']);
  assert.equal(written, 'a\\u001b[2J\nb\n');
});

test('JSON that is made in parts is the same text as JSON that is made whole', () => {
  const results = fc.dictionary(fc.string(), fc.oneof(fc.jsonValue(), fc.array(fc.jsonValue())), { minKeys: 1 });
  fc.assert(
    fc.property(results, (result) => {
      assert.equal([...jsonLines({ ...result, absent: undefined })].join('\n'), JSON.stringify(result, undefined, 2));
    }),
  );
});
