import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { temporaryFolder } from '../../../sim/host/reaper.ts';
import { adopted, usableChild } from '../../../src/supervisor/core/record.ts';
import { readRecord, RecordFile } from '../../../src/supervisor/record-file.ts';
import { fc } from '../../property/runs.ts';
import { Transcript } from './core/transcript.ts';

const RELEASED = readFileSync(new URL('../../fixtures/stored/0.2.0/runtime/imex.json', import.meta.url), 'utf8');
const folder = temporaryFolder('record');
const path = join(folder, 'imex.json');

/** The record, or undefined if it is refused. */
function read(text) {
  writeFileSync(path, text);
  try {
    return readRecord(folder);
  } catch {
    return undefined;
  }
}

test('the record of release 0.2.0 is read whole', () => {
  assert.deepEqual({ format: 1, ...read(RELEASED) }, JSON.parse(RELEASED));
});

test('a record with one wrong character is refused, or says the same', () => {
  const record = read(RELEASED);
  new RecordFile(folder).save(record);
  const text = readFileSync(path, 'utf8');
  assert.deepEqual(read(text), record);
  fc.assert(
    fc.property(fc.nat(text.length - 1), fc.constantFrom(...'019ax",'), (at, character) => {
      const found = read(`${text.slice(0, at)}${character}${text.slice(at + 1)}`);
      if (found) assert.deepEqual(found, { ...found, ...record });
    }),
  );
});

test('a record with no checksum is refused if its own index is not that of its identity', () => {
  const record = JSON.parse(RELEASED);
  record.imex.child.layout.self.index += 1;
  assert.equal(read(JSON.stringify(record)), undefined);
});

test('whatever value a record with no checksum has in any place, it is refused or can be run with', () => {
  const placesIn = (value) =>
    value && typeof value === 'object'
      ? Object.keys(value).flatMap((key) => [[value, key], ...placesIn(value[key])])
      : [];
  fc.assert(
    fc.property(fc.nat(), fc.option(fc.jsonValue(), { nil: undefined }), (choice, value) => {
      const record = JSON.parse(RELEASED);
      const places = placesIn(record);
      const [holder, key] = places[choice % places.length];
      holder[key] = value;
      const t = Object.assign(new Transcript(), {
        state: adopted(usableChild(read(JSON.stringify(record))?.imex?.child), 7, 0),
      });
      assert.equal(t.until(1000).health.serving, true);
    }),
  );
});
