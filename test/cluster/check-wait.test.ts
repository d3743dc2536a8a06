import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { claimAddress } from '../../sim/host/claims.ts';
import { askSupervisor } from '../../src/supervisor/socket.ts';
import { PlainHost } from './plain-host/host.ts';

const [A, B, C] = [await claimAddress(), await claimAddress(), await claimAddress()];

const viewOf = (host) => askSupervisor(host.path('run'));

async function assertCheck(host: PlainHost, flags: string, exitCode: number, line: RegExp) {
  const result = await host.command('check', ...flags.split(' '));
  assert.match(result.stdout, line, `${result.stdout}${result.stderr}\n${host.log()}`);
  assert.equal(result.exitCode, exitCode);
}

describe('check --wait on a plain host', { concurrency: 4 }, () => {
  test('it waits for a supervisor, and for a signal that is held back', async (t) => {
    const host = await PlainHost.create(t);
    await assertCheck(host, '--wait 100ms', 1, /^NotReady NoSupervisor: .* is still starting.* \(waited 100ms\)$/);
    const waiting = assertCheck(host, '--wait 60s', 0, /^Ready IMEXReady: nvidia-imex answers READY$/);
    host.list(A, host.address);
    host.start();
    await waiting;

    host.list(B, host.address);
    await host.untilKnown(B, host.address);
    host.list(C, host.address);
    await assertCheck(host, '--wait 60s', 0, /^Ready/);
    assert.equal(host.log().match(/SignalSent/g)?.length, 2);
    await host.untilKnown(C, host.address);
  });

  test("it does not pass on a state from before the file's content", async (t) => {
    const host = await PlainHost.create(t);
    await host.startWith(A, host.address);
    await assertCheck(host, '--wait 60s', 0, /^Ready/);
    host.daemon?.signal('SIGSTOP');
    host.list(B, host.address);
    await assertCheck(host, '--wait 0', 1, /^NotReady NoSupervisor: .* gives no answer/);
    host.daemon?.signal('SIGCONT');
    await assertCheck(host, '--wait 60s', 0, /^Ready/);
    assert.match(host.log(), new RegExp(`SignalSent.* is ${B}`));
  });

  test('content that is not in force fails it with the reason, while a plain check passes', async (t) => {
    const host = await PlainHost.create(t);
    await host.startWith(A, host.address);
    const cases: [string[], string][] = [
      [[A, host.address, A], `line 3: "${A}" repeats line 1`],
      [['gone.rack', host.address], 'line 1: "gone.rack" has not resolved'],
      [[host.address, A], 'moves this node to index 0'],
    ];
    for (const [lines, reason] of cases) {
      host.list(...lines);
      await host.untilLogged(reason);
      await host.until(async () => (await viewOf(host)).peersFile.lag.includes(reason), 'the view');
      await assertCheck(host, '--wait 0', 1, new RegExp(`^NotReady PeersFileNotInForce: .*${reason}`));
      assert.equal((await host.command('check')).exitCode, 0);
    }
    rmSync(host.peersFile);
    await assertCheck(host, '--wait 0', 1, /^NotReady PeersFileNotInForce: .* does not exist/);
  });

  test('it fails while the hosts file cannot be written, though IMEX still serves', async (t) => {
    const host = await PlainHost.create(t);
    const peersFile = (host.env.PEERS_FILE = host.path('peers'));
    writeFileSync(peersFile, `${A}\n${host.address}\n`);
    host.start();
    await host.untilReady();
    rmSync(host.path('etc'), { recursive: true });
    writeFileSync(peersFile, `${B}\n${host.address}\n`);
    await host.until(async () => (await viewOf(host)).peers[0].address === B, 'the new list to be read');
    await assertCheck(host, '--wait 0', 1, /^NotReady FilesUnwritable/);
    assert.equal((await host.command('check')).exitCode, 0);
  });

  test('--peers asks IMEX afresh, and names each peer that is not connected', async (t) => {
    const [one, two] = [await PlainHost.create(t), await PlainHost.create(t)];
    one.name('two.rack', two.address);
    await one.startWith(one.address, '-', 'two.rack');
    const missing = `no connection to 1 of 1 peer: two.rack \\(${two.address}\\) is`;
    await assertCheck(
      one,
      '--wait 300ms --peers',
      1,
      new RegExp(`^NotReady PeerUnconnected: ${missing} NEVER_CONNECTED`),
    );

    const waiting = assertCheck(one, '--wait 60s --peers', 0, /^Ready IMEXReady: .*; connected to 1 peer$/);
    await two.startWith(one.address, '-', two.address);
    await waiting;
    await two.stop();
    await assertCheck(one, '--peers', 1, new RegExp(`${missing} RECOVERING$`));

    one.imex.steer({ domainReply: 'not \u001b[2J JSON' });
    await assertCheck(one, '--peers', 1, /printed no matrix and said "not \\u001b\[2J JSON".* of two.rack/);
    one.imex.steer({ hangDomainQuery: true });
    await assertCheck(
      one,
      '--wait 1s --peers',
      1,
      /-N has not answered: .* within 3 s\), so nothing is known of two.rack/,
    );
  });

  test('wrong usage exits 2', async (t) => {
    const host = await PlainHost.create(t);
    const { exitCode, stderr } = await host.command('check', '--wait', '60');
    assert.match(stderr, /--wait: "60" is not a duration: write it as 60s/);
    assert.equal(exitCode, 2);
    assert.equal((await host.command('check', '--pears')).exitCode, 2);
    assert.match((await host.command('check', '--help')).stdout, /--wait <duration>[^]*--peers/);
  });
});
