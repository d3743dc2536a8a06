// test/fixtures/stored holds what each release left behind for a clique of three: node-a and node-b were Ready, the
// IMEX of node-b had been killed once, and node-c had lost power. The files are node-b's.
import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { CLIQUES, PODS } from '../../sim/cluster/objects.ts';
import { NVIDIA_API } from '../../sim/control-plane/driver.ts';
import { until } from '../../sim/until.ts';
import { json } from './operator/command.ts';
import { applyOptionalRole, giveClaim, putClaimInPodSpecs } from './reports/claims.ts';

const FIXTURES = fileURLToPath(new URL('../fixtures/stored', import.meta.url));
const NODES = ['node-a', 'node-b', 'node-c'];

let cluster, plane;
before(async () => {
  cluster = await startCluster();
  ({ plane } = cluster);
  putClaimInPodSpecs(plane);
  await applyOptionalRole(plane);
});
after(() => cluster?.stop());

/** Puts a release's objects and files back, under the addresses and folders of new pods whose daemons do not run. */
async function restore(release, mode) {
  const domain = await cluster.createDomain({ mode, maxNodes: 4, numNodes: 3, controller: false });
  const pods = await domain.addPods(NODES, { start: false });
  const b = pods[1];
  const read = (path) =>
    readFileSync(join(FIXTURES, release, path), 'utf8')
      .replace(/127\.0\.10\.(\d)/g, (_, number) => pods[number - 1].address)
      .replaceAll('/imexd/', `${b.configDir}/`);
  const { clique } = JSON.parse(read('objects.json'));
  const stored = JSON.parse(read('objects.json').replaceAll(clique, domain.clique));

  const cliqueLabel = { 'resource.nvidia.com/computeDomain.cliqueID': domain.clique };
  for (const { name, nodeName } of pods) {
    const { annotations, conditions } = stored.pods[nodeName];
    await plane.request('PATCH', `${PODS}/${name}`, { metadata: { annotations, labels: cliqueLabel } });
    await plane.request('PATCH', `${PODS}/${name}/status`, { status: { conditions } });
  }
  if (mode === 'clique') {
    const metadata = { name: `${domain.uid}.${domain.clique}`, labels: { [domain.label]: domain.uid, ...cliqueLabel } };
    const kind = { apiVersion: NVIDIA_API.replace('/apis/', ''), kind: 'ComputeDomainClique' };
    await plane.request('POST', CLIQUES, { ...kind, metadata, daemons: stored.daemons });
  } else {
    await plane.request('PATCH', `${domain.path}/status`, {
      status: { status: 'NotReady', nodes: stored.statusNodes },
    });
  }

  writeFileSync(b.hostsFile, read('hosts'));
  for (const [from, to] of Object.entries({ config: b.configDir, runtime: b.runtimeDir })) {
    mkdirSync(to, { recursive: true });
    for (const file of readdirSync(join(FIXTURES, release, from)))
      writeFileSync(join(to, file), read(join(from, file)));
  }
  return { domain, pods, stored };
}

for (const release of readdirSync(FIXTURES)) {
  describe(`what release ${release} stored`, { concurrency: true }, () => {
    for (const mode of ['clique', 'status-names']) {
      test(`status reads its entries and annotations (${mode})`, async () => {
        const { domain } = await restore(release, mode);
        const { domains } = await json(plane.kubeconfig, ['status', domain.name, '-n', domain.namespace]);
        const [a, b, c] = domains[0].cliques[0].members;
        assert.deepEqual(
          [a, b, c].map(({ node, index, status }) => `${node} ${index} ${status}`),
          ['node-a 0 Ready', 'node-b 1 Ready', 'node-c 2 NotReady'],
        );
        assert.deepEqual([b.reason, b.imexVersion], ['IMEXReady', '580.95.05']);
        // Release 0.1 stored neither a count of restarts nor a suspicion.
        assert.deepEqual([b.imexRestarts, c.dead], release === '0.1' ? [null, false] : [1, true]);
      });

      test(`daemons start amid its objects and files, and keep their indices (${mode})`, async () => {
        const { domain, pods, stored } = await restore(release, mode);
        const [a, b] = pods;
        const claim = await giveClaim(plane, b);
        await claim.allocate();
        await claim.applyAs('compute-domain-daemon', stored.claimDevice);
        for (const pod of [a, b]) pod.start();

        await until(async () => (await b.check()).passed && b.imex.view()?.addresses.includes(a.address), 'IMEX');
        await until(async () => (await claim.own()).data.domain.uid === domain.uid, 'the claim to be written again');
        await Promise.all([a, b].map((pod) => pod.untilEntry('Ready')));
        assert.deepEqual(
          (await domain.entries()).map(({ nodeName, index }) => `${nodeName} ${index}`),
          ['node-a 0', 'node-b 1', 'node-c 2'],
        );
        const hosts = readFileSync(b.hostsFile, 'utf8');
        assert.match(hosts, /^127\.0\.0\.1\tlocalhost$/m);
        assert.equal(hosts.match(/compute-domain-daemon-/g).length, 4);
        assert.doesNotMatch(b.log(), /RecordUnreadable|InternalError/);
        assert.equal(b.imex.starts(), 1);

        if (release === '0.1') return;
        const { history } = JSON.parse((await b.get('/status')).body);
        assert.ok(
          history.some(({ message }) => message.includes('SIGKILL')),
          "the record's history is kept",
        );
      });
    }
  });
}
