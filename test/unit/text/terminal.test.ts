import assert from 'node:assert/strict';
import { test } from 'node:test';
import { printable } from '../../../src/text/printable.ts';
import { jsonLines, printLines, table, wrapped } from '../../../src/text/terminal.ts';
import { fc } from '../../property/runs.ts';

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

test('what moves the cursor, breaks a line, hides text or reorders it is escaped, and words are not', () => {
  const unsafe = '\0\r\x1b\x7f\x85\x9b\xad\u061c\u200b\u200f\u2028\u2029\u202e\u2060\u2066\ufeff\ufff9\ud800\u{e0041}';
  for (const character of unsafe) assert.match(printable(character), /^(\\u[\da-f]{4})+$/);
  const words = 'zoë 节点 \u0645\u06cc\u200c\u0634\u0648\u062f \u{1f600}';
  assert.equal(printable(words), words);
});

test('escaping is final, and leaves a JSON string the same to a parser', () => {
  const codeUnit = fc.integer({ min: 0, max: 0xffff }).map((code) => String.fromCharCode(code));
  const unit = fc.oneof(codeUnit, fc.constantFrom('\\', '"', '\n', '\u202e', '\u{e0041}'));
  fc.assert(
    fc.property(fc.string({ unit }), (text) => {
      assert.equal(printable(printable(text)), printable(text));
      assert.equal(JSON.parse(printable(JSON.stringify(text))), text);
    }),
  );
});

test('one huge cell does not widen every row of a table', () => {
  assert.equal(
    table([
      ['x'.repeat(5000), 'a'],
      ['yy', 'b'],
    ])[1],
    'yy  b',
  );
});
