import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readDomains } from '../../../src/domain/read-domains.ts';

/** Reads a cluster that has one domain, with this many entries, and nothing else. */
function readWithEntries(count) {
  const nodes = Array.from({ length: count }, (_, at) => ({ name: `node-${at}`, ipAddress: '', cliqueID: 'x' }));
  const domain = { metadata: { namespace: 'default', name: 'junk', uid: 'uid' }, status: { nodes } };
  const list = async ({ path }, read) => ({
    items: path.endsWith('/computedomains') ? [read(domain)] : [],
    listed: true,
  });
  return readDomains(list, { withCliques: new Set(), now: Date.now });
}

test('member lists with far more entries than a cluster has nodes are refused', async () => {
  assert.equal((await readWithEntries(50_000)).value.domains[0].statusEntries.length, 50_000);
  await assert.rejects(readWithEntries(50_001), /50001 entries, and the limit is 50000/);
});
