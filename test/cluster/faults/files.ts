// Root ignores file modes, so these make a path unwritable in ways that hold for every user.
import assert from 'node:assert/strict';
import { appendFileSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { slotAddresses, untilAgreed } from '../../../sim/chaos/agreement.ts';
import { EMPTY_SLOT } from '../../../sim/chaos/invariants.ts';
import { rewriteList } from '../../../sim/chaos/member-list.ts';
import { kubeletHosts } from '../../../sim/cluster/pod-spec.ts';
import { until } from '../../../sim/until.ts';
import { assertServing, logLines, strangerEntry, untilQueried, untilReason, watchImex } from './stage.ts';

const read = (path) => readFileSync(path, 'utf8');

/** Puts a folder where a file should be. Returns the way to take it away. */
function block(path) {
  rmSync(path, { force: true });
  mkdirSync(path, { recursive: true });
  return () => rmSync(path, { recursive: true });
}

const unwritableAtStart = (pathOf) => async (stage) => {
  const { domain, pod } = await stage.unstarted();
  const unblock = block(pathOf(pod));
  pod.start();
  const { output } = await untilReason(pod, /^NotReady FilesUnwritable: .*(EISDIR|is a folder)/);
  assert.ok(output.includes(pathOf(pod)), output);
  await pod.untilEntry('NotReady');
  assert.equal(pod.imex.starts(), 0);

  unblock();
  await untilAgreed(domain, [pod]);
};

export const fileFaults = {
  'unwritable path: the hosts file, at the start': unwritableAtStart((pod) => pod.hostsFile),
  'unwritable path: the nodes file, at the start': unwritableAtStart((pod) => join(pod.configDir, 'nodes.cfg')),
  'unwritable path: the config, at the start': unwritableAtStart((pod) => join(pod.configDir, 'imexd.cfg')),

  async 'full disk: the entry is NotReady, check passes, IMEX runs on, and the signal waits for the write'(stage) {
    const { domain, pod } = await stage.form(1);
    const imex = watchImex([pod]);
    const before = read(pod.hostsFile);
    // Mounting a small disk needs root. Under this limit, too, a file can be overwritten but cannot grow.
    const limitFiles = (bytes) => execa('prlimit', ['--pid', String(pod.pid), `--fsize=${bytes}:`]);
    await limitFiles(before.length);
    const unblock = block(join(pod.runtimeDir, 'state.new'));
    const peer = await stage.addPod(domain);

    const { output } = await untilReason(pod, /^Ready FilesUnwritable: .*EFBIG/);
    assert.ok(output.includes(pod.hostsFile), output);
    await pod.untilEntry('NotReady');
    // For longer than a state file lasts.
    await untilQueried(pod, 6);
    await assertServing(pod);
    assert.equal(read(pod.hostsFile).trimEnd(), before.trimEnd());
    assert.equal(pod.imex.signals(), 0);

    unblock();
    await limitFiles('unlimited');
    await untilAgreed(domain, [pod, peer]);
    await imex.assertUndisturbed({ signals: 1 });
  },

  async 'unwritable path: without a state file, check asks the supervisor, and the entry stays true'(stage) {
    const { pod } = await stage.unstarted();
    block(join(pod.runtimeDir, 'state'));
    pod.start();
    await pod.untilEntry('Ready');
    await untilReason(pod, /^Ready IMEXReady/);
    pod.imex.signal('SIGSTOP');
    await untilReason(pod, /^NotReady IMEXStopped/);
  },

  async 'unwritable path: with no socket either the entry is NotReady, and /readyz still follows IMEX'(stage) {
    const { domain, pod } = await stage.unstarted();
    const unblocks = ['state', 'socket'].map((name) => block(join(pod.runtimeDir, name)));
    pod.start();
    const passes = async () =>
      /^Ready FilesUnwritable: .*state cannot be written/.test((await pod.get('/readyz')).body);
    await until(passes, '/readyz to pass and name the file');
    await pod.untilEntry('NotReady');

    for (const unblock of unblocks) unblock();
    await untilAgreed(domain, [pod]);
    assert.equal(pod.imex.starts(), 1);
  },

  async 'hosts file drift: a rewrite, an emptied or removed file and duplicates are repaired without a signal'(stage) {
    const { pod } = await stage.form(2);
    const imex = watchImex([pod]);
    const right = read(pod.hostsFile);
    const slotLines = right.slice(kubeletHosts(pod).length);
    const other = '127.0.0.7\tsomebody-else # kept\n';
    const drifts = [
      [() => writeFileSync(pod.hostsFile, kubeletHosts(pod)), right],
      [() => writeFileSync(pod.hostsFile, right.replace(EMPTY_SLOT, '127.0.0.3')), right],
      [() => appendFileSync(pod.hostsFile, other + slotLines), kubeletHosts(pod) + other + slotLines],
      [() => writeFileSync(pod.hostsFile, ''), slotLines],
      [() => rmSync(pod.hostsFile), slotLines],
      [() => writeFileSync(pod.hostsFile, kubeletHosts(pod)), right],
    ];
    for (const [at, [drift, repaired]] of drifts.entries()) {
      // Writers of a hosts file share no lock, so a drift must not overlap with the last repair.
      await untilQueried(pod, 1);
      pod.signal('SIGSTOP');
      drift();
      pod.signal('SIGCONT');
      await until(() => read(pod.hostsFile) === repaired, `repair ${at + 1}`);
    }
    assert.notDeepEqual(logLines(pod, /WARN +FileRepaired/), []);
    await imex.assertUndisturbed();
  },

  async 'hosts file drift, DNS flood: after many changes the file is as it was, and empty slots resolve locally'(
    stage,
  ) {
    const { domain, pod } = await stage.form(1, { maxNodes: 18 });
    const before = { text: read(pod.hostsFile), inode: statSync(pod.hostsFile).ino };
    for (let change = 0; change < 30; change++) {
      const peer = await strangerEntry(domain, 1 + (change % 17));
      await rewriteList(domain, ([own]) => [own, peer]);
      await until(() => slotAddresses(pod)[peer.index] === peer.ipAddress, `change ${change}`, { intervalMs: 10 });
    }
    await rewriteList(domain, ([own]) => [own]);
    await until(() => read(pod.hostsFile) === before.text, 'the file to be as it was');
    assert.deepEqual(slotAddresses(pod), [pod.address, ...Array(17).fill(EMPTY_SLOT)]);
    // In a pod the file is a bind mount, and a new inode would not be the one that IMEX reads.
    assert.equal(statSync(pod.hostsFile).ino, before.inode);
    assert.equal(pod.imex.starts(), 1);
  },

  async 'a config and a nodes file that are removed under a running IMEX are written again'(stage) {
    const { domain, pod } = await stage.form(1);
    const imex = watchImex([pod]);
    const paths = ['imexd.cfg', 'nodes.cfg'].map((name) => join(pod.configDir, name));
    const before = paths.map(read);
    for (const path of paths) rmSync(path);

    await until(() => paths.map(read).join() === before.join(), 'both files to be back');
    await untilAgreed(domain, [pod]);
    await imex.assertUndisturbed();
  },
};
