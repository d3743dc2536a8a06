import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isDeclaredDead, parseSuspicion, SUSPICION_ANNOTATION } from '../../../../src/cluster/core/suspicion.ts';
import { fc } from '../../../property/runs.ts';

const DEAD = { id: '7', by: 'a', unreadySince: '2026-01-01T00:00:00Z', dead: true };
const pod = (suspicion, more) => ({
  annotations: { [SUSPICION_ANNOTATION]: JSON.stringify(suspicion) },
  ready: false,
  readySince: DEAD.unreadySince,
  ...more,
});

test('a declaration holds only until the pod has been Ready', () => {
  const later = { readySince: '2026-01-01T00:05:00Z' };
  const pods = [pod(DEAD), pod({ ...DEAD, dead: false }), pod(DEAD, { ready: true }), pod(DEAD, later)];
  assert.deepEqual(pods.map(isDeclaredDead), [true, false, false, false]);
});

test('an annotation of the wrong shape is no suspicion', () => {
  for (const text of [undefined, '', 'dead', 'null', '7', '[]', '{"dead":true}', JSON.stringify({ ...DEAD, id: 7 })]) {
    assert.equal(parseSuspicion(text), undefined, text);
  }
  assert.equal(isDeclaredDead(pod({ ...DEAD, dead: 'no' })), false);
});

test('whatever the fields hold, only `dead: true` declares a member dead, and an oversized text is no suspicion', () => {
  const fields = fc.dictionary(fc.constantFrom('id', 'by', 'dead', 'replacement'), fc.jsonValue({ maxDepth: 1 }));
  fc.assert(
    fc.property(fields, (changed) => {
      const given = { ...DEAD, ...changed };
      const suspicion = parseSuspicion(JSON.stringify(given));
      if (suspicion)
        assert.deepEqual(
          [suspicion.id, suspicion.by, suspicion.dead],
          [`${given.id}`, `${given.by}`, given.dead === true],
        );
      else
        assert.ok(typeof given.id !== 'string' || typeof given.by !== 'string' || JSON.stringify(given).length > 2048);
    }),
  );
  assert.equal(parseSuspicion(JSON.stringify({ ...DEAD, by: 'x'.repeat(3000) })), undefined);
});
