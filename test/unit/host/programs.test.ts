import assert from 'node:assert/strict';
import { test } from 'node:test';
import { lookUpName } from '../../../src/host/programs.ts';

test("the system's resolver is understood", async () => {
  assert.ok((await lookUpName('localhost', new AbortController().signal)).addresses.includes('127.0.0.1'));
});
