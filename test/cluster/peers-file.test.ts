import assert from 'node:assert/strict';
import { appendFileSync, existsSync, linkSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { execa } from 'execa';
import { claimAddress, claimPort } from '../../sim/host/claims.ts';
import { askSupervisor } from '../../src/supervisor/socket.ts';
import { OWN_HOSTS_LINES, PlainHost } from './plain-host/host.ts';

const [A, B] = [await claimAddress(), await claimAddress()];

describe('a plain host that follows a peers file', { concurrency: 4 }, () => {
  test('an edit that would end IMEX is shown as pending, and waits for a reload', async (t) => {
    const host = await PlainHost.create(t, { PEER_NAMES: '' });
    await host.startWith(A, host.address);
    host.list(B, host.address);
    const pending = await host.until(async () => (await askSupervisor(host.path('run'))).pending, 'a pending change');
    assert.match(pending, /is another list, which restarts IMEX, so it waits for 'systemctl reload/);
    assert.deepEqual([(await host.command('check')).exitCode, host.known()], [0, [A, host.address]]);
    host.daemon?.signal('SIGHUP');
    await host.untilKnown(B, host.address);
    assert.deepEqual([host.imex.starts(), host.imex.signals()], [2, 0]);
  });

  test('a bad line changes nothing, a replacement costs one signal, and a stop restores the hosts file', async (t) => {
    const host = await PlainHost.create(t);
    writeFileSync(host.peersFile, `\ufeff# rack 7\r\n ${A} \r\n\r\n-\r\n${host.address}`);
    host.start();
    await host.untilReady();
    assert.deepEqual(host.known(), [A, '-', host.address]);
    assert.equal(host.imex.view()?.index, 2);
    assert.equal(host.imex.view()?.names.at(-1), 'compute-domain-daemon-0017');

    const hosts = host.read('etc/hosts');
    writeFileSync(host.peersFile, `# rack 7\n127.77.200.999\n-\n${host.address}\n`);
    await host.untilLogged('line 2: "127.77.200.999" is not a valid address');
    assert.equal(host.read('etc/hosts'), hosts);
    assert.equal((await host.command('check')).exitCode, 0);

    host.list(B, '-', host.address);
    await host.untilKnown(B, '-', host.address);
    assert.deepEqual(await host.stop(), { code: 0, signal: null });
    assert.deepEqual([host.imex.starts(), host.imex.signals(), host.imex.pids()], [1, 1, []]);
    assert.equal(host.read('etc/hosts'), OWN_HOSTS_LINES);
    assert.equal(existsSync(host.path('names/.asked')), false);
  });

  test('IMEX outlives a file that is truncated, half written, missing, too big, a FIFO or a folder', async (t) => {
    const host = await PlainHost.create(t);
    const file = host.peersFile;
    await host.startWith(A, host.address);
    const remade = (make: () => unknown) => () => {
      rmSync(file, { recursive: true, force: true });
      return make();
    };
    const steps: [() => unknown, string][] = [
      [() => writeFileSync(file, ''), 'is empty'],
      [() => appendFileSync(file, `${A}\n`), 'drops this node'],
      [() => appendFileSync(file, '127.'), 'line 2: "127." is not a valid address'],
      [() => rmSync(file), 'does not exist'],
      [remade(() => execa('mkfifo', [file])), 'is a pipe'],
      [remade(() => writeFileSync(file, '#'.repeat(2 ** 20 + 1))), 'is larger than the limit of 1 MiB'],
      [remade(() => mkdirSync(file)), 'is a folder'],
    ];
    for (const [step, warning] of steps) {
      const from = host.log().length;
      await step();
      await host.until(() => host.log().includes(warning, from), `the warning: ${warning}`);
    }
    remade(() => host.list(A, host.address, B))();
    await host.untilKnown(A, host.address, B);
    assert.deepEqual([host.imex.starts(), host.imex.signals()], [1, 1]);
  });

  test('IMEX runs only while the node is listed, and a reload applies that at once', async (t) => {
    const host = await PlainHost.create(t);
    const says = (pattern: RegExp) =>
      host.until(async () => pattern.test((await host.command('check')).stdout), `${pattern}`);
    const daemon = host.start();
    await says(/^NotReady WaitingForSlot: .*peers does not exist/);
    host.list(A);
    await says(/^NotReady WaitingForSlot: .*peers does not list this node/);
    assert.equal(host.imex.starts(), 0);
    host.list(A, host.address);
    await host.untilReady();

    // Stopped, so that it does not see the new content before it hears of the reload.
    daemon.signal('SIGSTOP');
    host.list(A, '-');
    daemon.signal('SIGHUP');
    daemon.signal('SIGCONT');
    await says(/^NotReady WaitingForSlot/);
    assert.doesNotMatch(host.log(), /waits for 'systemctl reload/);
    await host.until(() => host.imex.pids().length === 0, 'IMEX to end');
    assert.equal(host.imex.starts(), 1);
  });

  test('names are resolved again, a failed look-up keeps the address, and one that hangs holds nothing up', async (t) => {
    const host = await PlainHost.create(t);
    host.name('self.rack', '127.0.1.1');
    host.name('slow.rack');
    host.name('peer.rack', '::1', A);
    await host.startWith('Peer.Rack', 'slow.rack', 'SELF.rack');
    assert.deepEqual(host.known(), [A, '-', host.address]);

    rmSync(host.path('names/peer.rack'));
    host.daemon?.signal('SIGHUP');
    await host.untilLogged('"peer.rack": the resolver has no address for it; it keeps its last address');
    assert.match(host.read('etc/hosts'), new RegExp(`^${A}\tcompute-domain-daemon-0000$`, 'm'));

    host.name('peer.rack', B);
    host.daemon?.signal('SIGHUP');
    await host.untilKnown(B, '-', host.address);
    assert.deepEqual(await host.stop(), { code: 0, signal: null });
    assert.deepEqual([host.imex.starts(), host.imex.signals()], [1, 1]);
  });

  test('with no NODE_ADDRESS it finds itself by an interface, and follows a link to another folder', async (t) => {
    const IMEX_SET = `SERVER_PORT=${await claimPort()},IMEX_CMD_PORT=${await claimPort()}`;
    const host = new PlainHost('127.0.0.1', { NODE_ADDRESS: '', IMEX_SET });
    t.after(() => host.daemon?.kill());
    writeFileSync(host.path('names/elsewhere'), `${A}\n127.0.0.1\n`);
    symlinkSync(host.path('names/elsewhere'), host.peersFile);
    host.start();
    await host.untilReady();
    assert.equal(host.imex.view()?.index, 1);
    writeFileSync(host.path('names/elsewhere'), `${B}\n127.0.0.1\n`);
    await host.untilKnown(B, '127.0.0.1');
  });

  test("it starts from the host's own config, forces what it needs, and leaves the host's files alone", async (t) => {
    const host = await PlainHost.create(t);
    const own = `# site\nDAEMONIZE=1\nLOG_LEVEL=2\nIMEX_CMD_ENABLED=0\nIMEX_NODE_CONFIG_FILE=${host.peersFile}\n`;
    writeFileSync(host.path('etc/config.cfg'), own);
    await host.startWith(host.address);
    assert.equal(
      host.read('run/imexd.cfg'),
      `# site\nDAEMONIZE=0\nLOG_LEVEL=2\nIMEX_CMD_ENABLED=1\nIMEX_NODE_CONFIG_FILE=${host.path('run/nodes.cfg')}\n` +
        `IMEX_CMD_PORT=50005\nIMEX_CMD_BIND_INTERFACE_IP=${host.address}\n`,
    );
    await host.stop();
    assert.deepEqual([host.read('etc/config.cfg'), host.read('etc/peers')], [own, `${host.address}\n`]);
  });

  const clashes: Record<string, [(host: PlainHost) => unknown, RegExp]> = {
    'the peers file is its nodes file': [
      (host) => (host.env.PEERS_FILE = host.path('run/nodes.cfg')),
      /CONFIG_DIR .*nodes\.cfg" overwritten, which is the peers file/,
    ],
    'the peers file is a dangling link to its nodes file': [
      (host) => symlinkSync('../run/nodes.cfg', host.peersFile),
      /which is the peers file/,
    ],
    "a linked folder holds the host's config": [
      (host) => {
        symlinkSync('etc', (host.env.CONFIG_DIR = host.path('link')));
        writeFileSync((host.env.HOST_IMEX_CONFIG = host.path('etc/imexd.cfg')), 'LOG_LEVEL=4\n');
      },
      /CONFIG_DIR .* which is the host's IMEX config/,
    ],
    "the host's config names its nodes file": [
      (host) => writeFileSync(host.path('etc/config.cfg'), `IMEX_NODE_CONFIG_FILE=${host.path('run/nodes.cfg')}\n`),
      /which is the nodes file of the host's IMEX config/,
    ],
    'the hosts file is a hard link to the peers file': [
      (host) => linkSync(host.path('etc/hosts'), host.peersFile),
      /HOSTS_FILE .* which is the peers file/,
    ],
    'the peers file is a folder': [(host) => mkdirSync(host.peersFile), /PEERS_FILE .* not a regular file/],
  };
  for (const [name, [arrange, error]] of Object.entries(clashes)) {
    test(`it refuses to start, and writes nothing, if ${name}`, async (t) => {
      const host = await PlainHost.create(t);
      arrange(host);
      const { exitCode, stderr } = await host.command('run');
      assert.match(stderr, error);
      assert.deepEqual([exitCode, existsSync(host.path('run')), host.read('etc/hosts')], [2, false, OWN_HOSTS_LINES]);
    });
  }
});
