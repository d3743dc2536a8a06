import assert from 'node:assert/strict';
import { test } from 'node:test';
import { formatLine } from '../../../src/text/stderr-log.ts';
import { fc } from '../../property/runs.ts';

const TIME = new Date(0);

test('a text line has the time, the level, the reason, the message and the fields', () => {
  assert.equal(
    formatLine('text', TIME, 'warn', 'Joined', 'two\nlines \u001b[2J', { index: 0, note: 'a b', none: undefined }),
    '1970-01-01T00:00:00.000Z WARN  Joined: two\\nlines \\u001b[2J index=0 note="a b"',
  );
});

test('any text stays on one line with no control character, and comes back whole from JSON', () => {
  const texts = fc.string({
    unit: fc.oneof(fc.constantFrom(...'\n\r\\"\u001b\u009b\u2028\u202e'), fc.string({ unit: 'binary' })),
  });
  fc.assert(
    fc.property(texts, (text) => {
      const [plain, json] = ['text', 'json'].map((format) => formatLine(format, TIME, 'info', 'R', text, { text }));
      assert.doesNotMatch(plain + json, /[\p{Cc}\u2028\u202e]/u);
      assert.deepEqual(JSON.parse(json), { time: TIME.toISOString(), level: 'info', reason: 'R', message: text, text });
    }),
  );
});
