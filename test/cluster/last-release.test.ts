// A rolling upgrade puts both versions into one clique. The last release is built from this repository's history.
import assert from 'node:assert/strict';
import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { after, before, describe, test } from 'node:test';
import { execa, execaSync } from 'execa';
import manifest from '../../package.json' with { type: 'json' };
import { untilAgreed } from '../../sim/chaos/agreement.ts';
import { recordList } from '../../sim/chaos/member-list.ts';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { DAEMON } from '../../sim/cluster/pod.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { until } from '../../sim/until.ts';
import { play, watchImex } from './faults/stage.ts';

const RELEASE = '5d5691a';
const root = fileURLToPath(new URL('../..', import.meta.url));
const skip =
  execaSync('git', ['cat-file', '-e', RELEASE], { cwd: root, reject: false }).failed &&
  `this checkout lacks commit ${RELEASE}: run git fetch --unshallow`;

/** With today's libraries, since installing those of its day would need the network. */
async function buildRelease() {
  const folder = temporaryFolder('release');
  await execa('git', ['archive', RELEASE], { cwd: root, buffer: false }).pipe('tar', ['-x', '-C', folder]);
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'));
  await execa(process.execPath, ['--import', 'tsx', 'scripts/build.ts'], { cwd: folder });
  return join(folder, 'bin/compute-domain-daemon');
}

describe('the last release and this version', { concurrency: true, skip }, () => {
  let cluster;
  let command;
  before(async () => ([cluster, command] = await Promise.all([startCluster(), buildRelease()])));
  after(() => cluster?.stop());

  for (const mode of ['clique', 'status-names']) {
    test(`share a member list (${mode}), and a node that is upgraded keeps its index`, () =>
      play(cluster, async (stage) => {
        const domain = await stage.domain({ mode });
        const [old, outgoing, current] = await Promise.all(
          [{ command }, { command }, {}].map((options) => stage.addPod(domain, options)),
        );
        await untilAgreed(domain, [old, outgoing, current]);
        const { index } = await outgoing.entry();
        const imex = watchImex([old, current]);

        await outgoing.kill();
        await outgoing.delete({ force: true });
        const upgraded = await stage.addPod(domain, { node: outgoing.nodeName });
        await untilAgreed(domain, [old, upgraded, current]);
        assert.equal((await upgraded.entry()).index, index);
        await imex.assertUndisturbed({ signals: 1 });
      }));
  }

  test("an upgrade under a running IMEX keeps it and its Ready entry, through the release's own keeper", () =>
    play(cluster, async (stage) => {
      const installed = join(temporaryFolder('installed'), 'compute-domain-daemon');
      symlinkSync(command, installed);
      const { domain, pods } = await stage.form(2, {}, { command: installed, keeper: true });
      const imex = watchImex(pods);
      const versions = recordList(domain);

      rmSync(installed);
      symlinkSync(DAEMON, installed);
      for (const pod of pods) {
        const { stdout } = await execa(installed, ['swap-supervisor'], { env: pod.env });
        assert.match(stdout, new RegExp(`^Version ${manifest.version} supervises .* runs on`));
      }
      await untilAgreed(domain, pods);
      await imex.assertUndisturbed({ signals: 0 });
      assert.doesNotMatch(JSON.stringify(versions), /NotReady/);
    }));

  for (const [dies, replaces] of [
    ['released', 'current'],
    ['current', 'released'],
  ]) {
    test(`a ${replaces} daemon takes the slot of a dead ${dies} one`, () =>
      play(cluster, async (stage) => {
        const version = (name) => (name === 'released' ? { command } : {});
        const domain = await stage.domain({ maxNodes: 2, env: { DEAD_MEMBER_TIMEOUT: '10s' } });
        const [dead, survivor] = await Promise.all([1, 2].map(() => stage.addPod(domain, version(dies))));
        await untilAgreed(domain, [dead, survivor]);
        await dead.powerOff();
        const spare = await stage.addPod(domain, version(replaces));
        await until(() => spare.entry(), 'the spare to get a slot');
        await untilAgreed(domain, [spare, survivor]);
        assert.equal(survivor.imex.starts(), 1);
      }));
  }
});
