import assert from 'node:assert/strict';
import { test } from 'node:test';
import { adopted, isBeingAdopted, recordOf } from '../../../../src/supervisor/core/record.ts';
import { layout, ready, READY, Transcript } from './transcript.ts';

/** The next supervisor, whose clock starts at 0. */
function successor(t, fields = {}) {
  const record = t && JSON.parse(JSON.stringify(recordOf(t.state, t.now)));
  return Object.assign(new Transcript(5000), { state: adopted(record, 7, 0), ...fields });
}

test('with no source, an adopted IMEX keeps its place and its health, vouches for no link, and gets no signal', () => {
  const first = ready(0, { row: { 1: 'CONNECTED' } });
  const t = successor(first, { replyMs: 9000 });
  assert.deepEqual([isBeingAdopted(t.until(8000).state), t.health, t.links], [true, first.health, [null]]);
  assert.deepEqual([isBeingAdopted(t.until(9000).state), t.health, t.links], [false, first.health, [null]]);
  assert.deepEqual(t.place({ 1: 'A' }).until(600_000).taken(), []);
});

test('the record of a quiet IMEX does not change', () => {
  const t = ready(0, { row: { 1: 'CONNECTED' } });
  assert.deepEqual(recordOf(t.state, t.now), recordOf(t.until(600_000).state, t.now));
});

test('a signal that was owed, or that a change since calls for, goes when the window may have ended', () => {
  const owing = ready().place({ 1: 'B' }).place({ 1: 'C' });
  assert.deepEqual(successor(owing).until(60_000).taken(), ['5050 signal replacement']);
  assert.deepEqual(successor(owing, { replyMs: 4000 }).until(60_000).taken(), ['9050 signal replacement']);
  assert.deepEqual(successor(ready()).place({ 1: 'A', 2: 'B' }).until(60_000).taken(), ['5050 signal addition']);
});

test('an IMEX that was still starting is not signalled before it answers', () => {
  const closed = { reply: { kind: 'failure', detail: 'closed' } };
  const t = successor(Object.assign(new Transcript(), closed).place().place({ 1: 'A' }), closed);
  assert.deepEqual(t.until(60_000).taken(), []);
  assert.match(String(Object.assign(t, { reply: READY }).until(70_000).taken()), /^\S+ signal addition$/);
});

test('another index, other slots, or a SIGTERM that it has had restart it', () => {
  const ending = ready();
  ending.emit({ kind: 'shutdown' });
  for (const t of [successor(ready()).place({}, 2), successor(ready()).place({ 1: 'A' }, 0, 4), successor(ending)]) {
    assert.deepEqual(t.until(1000).taken(), ['0 terminate identity']);
  }
});

test('with no record, it is kept and told if it has the wanted place, and restarted if not', () => {
  const waiting = (sameFiles) => successor(undefined, { sameFiles }).until(60_000);
  assert.deepEqual([waiting(true).taken(), waiting(true).health.serving], [[], true]);
  assert.deepEqual(waiting(true).place({ 1: 'A' }).taken(), ['60000 signal addition']);
  assert.deepEqual(waiting(false).place({ 1: 'A' }).taken(), ['60000 terminate identity']);
});

test('with no record, it gets no signal if no name has changed', () => {
  const t = successor(undefined, { known: layout({ 1: 'A' }).hosts });
  assert.deepEqual(t.place({ 1: 'A' }).until(60_000).taken(), []);
  assert.deepEqual(t.place({ 1: 'B' }).taken(), ['60000 signal replacement']);
});
