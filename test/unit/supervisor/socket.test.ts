import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { pipeline, Readable } from 'node:stream';
import { test } from 'node:test';
import { temporaryFolder } from '../../../sim/host/reaper.ts';
import { askMatrix } from '../../../src/supervisor/socket.ts';

function* endless() {
  for (;;) yield 'x'.repeat(65_536);
}

test('an answer without end is refused at its limit', async (t) => {
  const folder = temporaryFolder('socket');
  const server = createServer((_, response) => pipeline(Readable.from(endless()), response, () => {}));
  await once(server.listen(join(folder, 'socket')), 'listening');
  t.after(() => server.close().closeAllConnections());
  await assert.rejects(askMatrix(folder, 120_000), /gives no answer .*larger than the limit of 32 MiB/);
});
