import assert from 'node:assert/strict';
import { appendFileSync, existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, test, type TestContext } from 'node:test';
import { claimAddress } from '../../sim/host/claims.ts';
import { Program } from '../../sim/host/program.ts';
import { OWN_HOSTS_LINES, PlainHost } from './plain-host/host.ts';

const [A, B] = [await claimAddress(), await claimAddress()];

/** A host with the config of NVIDIA's package, which names the peers file. */
async function packagedHost(t: TestContext, env = {}, more = '') {
  const host = await PlainHost.create(t, env);
  const keys = `DAEMONIZE=0\nIMEX_CMD_ENABLED=1\nIMEX_CMD_BIND_INTERFACE_IP=\nIMEX_CMD_PORT=50005\n`;
  writeFileSync(host.path('etc/config.cfg'), `${keys}IMEX_NODE_CONFIG_FILE=${host.peersFile}\n${more}`);
  return host;
}

/** As a site's health check asks. */
const askAsSite = async (host: PlainHost, ...flags: string[]) =>
  (await host.exec('nvidia-imex-ctl', '-c', host.path('etc/config.cfg'), ...flags)).stdout;
const untilUp = (host: PlainHost) =>
  host.until(
    async () => JSON.parse((await askAsSite(host, '-N', '-j')) || '{}').status === 'UP',
    'the domain to be UP',
  );

/** A host whose /etc/hosts is that of the daemon's default. */
async function isolatedHost(t: TestContext) {
  const host = await packagedHost(t, { KEEP_SUPERVISOR: 'true' });
  delete host.env.HOSTS_FILE;
  await host.isolate(t);
  return host;
}

describe('names on plain hosts', { concurrency: 3 }, () => {
  test("with no setting, a node shares a domain with NVIDIA's service, reads UP, and leaves the hosts file alone", async (t) => {
    const [ours, theirs] = [await packagedHost(t, { PEER_NAMES: '', PEERS_FILE: 'auto' }), await packagedHost(t)];
    const hosts = `${OWN_HOSTS_LINES}${theirs.address} tray-1\n`;
    for (const host of [ours, theirs]) {
      writeFileSync(host.path('etc/hosts'), hosts);
      host.list('Tray-1', ours.address);
    }
    ours.name('tray-1', theirs.address);
    theirs.daemon = new Program('nvidia-imex', ['-c', theirs.path('etc/config.cfg')], theirs.path('log'), theirs.env);
    await ours.startWith('# rack 7', 'Tray-1 \r', '', ours.address);
    for (const host of [ours, theirs]) await untilUp(host);
    assert.match((await ours.command('check', '--wait', '60s', '--peers')).stdout, /connected to 1 peer$/);
    assert.deepEqual([ours.read('run/nodes.cfg'), ours.read('etc/hosts')], [`Tray-1\n${ours.address}\n`, hosts]);
    assert.doesNotMatch(ours.log(), / WARN /);
  });

  test('as listed, a name with a new address costs a signal, and another list a restart', async (t) => {
    const host = await PlainHost.create(t, { PEER_NAMES: 'listed' });
    const moveTo = (address: string) => {
      writeFileSync(host.path('etc/hosts'), `${address} peer\n`);
      host.name('peer', address);
    };
    moveTo(A);
    await host.startWith(host.address, 'peer');
    moveTo(B);
    host.daemon?.signal('SIGHUP');
    await host.untilKnown(host.address, B);
    assert.deepEqual([host.imex.starts(), host.imex.signals()], [1, 1]);
    host.list(host.address, 'peer', A);
    host.daemon?.signal('SIGHUP');
    await host.untilKnown(host.address, B, A);
    assert.deepEqual([host.imex.starts(), host.imex.signals()], [2, 1]);
  });

  test('IMEX gets no SIGUSR1 while no name changes, which driver 570 would not survive', async (t) => {
    const host = await PlainHost.create(t, { PEER_NAMES: 'listed', KEEP_SUPERVISOR: 'true' });
    writeFileSync(host.path('etc/hosts'), `${A} peer\n`);
    host.name('peer', A);
    await host.startWith(host.address, 'peer', B);
    host.list('# saved again', host.address, 'peer', B);
    host.daemon?.signal('SIGHUP');
    assert.equal((await host.command('swap-supervisor')).exitCode, 0);
    assert.equal((await host.command('check', '--wait', '60s')).exitCode, 0);
    assert.deepEqual([host.imex.starts(), host.imex.signals()], [1, 0]);
  });

  test('two racks with scopes of their own do not take each other for one domain', async (t) => {
    const hosts = [
      await PlainHost.create(t, { PEER_SCOPE: 'rack-1' }),
      await PlainHost.create(t, { PEER_SCOPE: 'rack-2' }),
    ];
    await Promise.all(hosts.map((host) => host.startWith(...hosts.map(({ address }) => address))));
    for (const [at, host] of hosts.entries()) {
      assert.equal(host.imex.view()?.names[7], `compute-domain-daemon-rack-${at + 1}-0007`);
      await host.until(() => host.imex.link(1 - at) === 'MAP_MISMATCH', 'IMEX to refuse the other rack');
    }
    await hosts[0].stop();
    assert.equal(hosts[0].read('etc/hosts'), OWN_HOSTS_LINES);
  });

  test('slot names change no look-up of other programs, and outlast a swap and a hosts file that is replaced', async (t) => {
    const host = await isolatedHost(t);
    const keys = [host.address, A, '127.0.0.2', 'localhost', 'compute-domain-daemon-0000'];
    const lookUps = async () => (await host.exec('/usr/bin/getent', 'hosts', ...keys)).stdout;
    const before = await lookUps();
    assert.match(before, /localhost/);
    await host.startWith(A, host.address);
    assert.deepEqual(host.known(), [A, host.address]);
    assert.deepEqual([await lookUps(), host.read('etc/hosts')], [before, OWN_HOSTS_LINES]);
    assert.equal(await askAsSite(host, '-q'), 'READY');

    assert.equal((await host.command('swap-supervisor')).exitCode, 0);
    const seenByImex = () => readFileSync(`/proc/${host.imex.pid()}/root/etc/hosts`, 'utf8');
    const untilSeen = (name: string) =>
      host.until(() => new RegExp(`${name}[^]*daemon-0017`).test(seenByImex()), `IMEX to see ${name} and the slots`);
    appendFileSync(host.path('etc/hosts'), '127.0.0.9 appended\n');
    await untilSeen('appended');
    const replaced = `${OWN_HOSTS_LINES}127.0.0.9 replaced\n`;
    writeFileSync(host.path('etc/hosts~'), replaced);
    renameSync(host.path('etc/hosts~'), host.path('etc/hosts'));
    await untilSeen('replaced');
    assert.doesNotMatch(host.log(), / WARN /);
    // The supervisor writes there all the time, so it is held still for the removal.
    const supervisor = host.supervisorPid();
    process.kill(supervisor, 'SIGSTOP');
    rmSync(host.path('run'), { recursive: true, maxRetries: 5 });
    process.kill(supervisor, 'SIGCONT');
    host.list(B, host.address);
    await host.untilKnown(B, host.address);
    assert.deepEqual([(await host.exec('cat', '/etc/hosts')).stdout, host.imex.starts()], [replaced.trimEnd(), 1]);

    process.kill(supervisor, 'SIGSTOP');
    rmSync(host.path('run'), { recursive: true });
    host.list(A, host.address);
    process.kill(supervisor, 'SIGKILL');
    await host.untilKnown(A, host.address);
    assert.deepEqual([host.read('etc/hosts'), host.imex.starts()], [replaced, 1]);
    await host.stop();
    assert.equal(existsSync(host.path('run/imex-hosts')), false);
  });

  test("as listed, IMEX finds itself by a name that the host's own file gives Debian's 127.0.1.1", async (t) => {
    const host = await isolatedHost(t);
    host.env.PEER_NAMES = 'listed';
    const hosts = `${OWN_HOSTS_LINES}127.0.1.1 tray-2.rack Tray-2 # this host\n`;
    writeFileSync(host.path('etc/hosts'), hosts);
    host.name('tray-2', '127.0.1.1');
    await host.startWith(A, 'tray-2');
    assert.deepEqual([host.known(), host.imex.view()?.index, host.read('etc/hosts')], [[A, host.address], 1, hosts]);
    assert.doesNotMatch(host.log(), / WARN /);
  });

  test('where IMEX can have no hosts file of its own, the names go to that of the host, with a warning', async (t) => {
    const host = await isolatedHost(t);
    writeFileSync(host.path('bin/unshare'), '#!/bin/sh\necho "not permitted" >&2; exit 1\n', { mode: 0o755 });
    await host.startWith(A, host.address);
    assert.deepEqual(host.known(), [A, host.address]);
    assert.match(host.log(), /SlotNamesShared: .*\(not permitted\).* PEER_NAMES=listed/);
    await host.stop();
    assert.equal(host.read('etc/hosts'), OWN_HOSTS_LINES);
  });

  test('an IMEX that is not installed is named as such, though it would have had a hosts file of its own', async (t) => {
    const host = await isolatedHost(t);
    host.env.PATH = `${dirname(process.execPath)}:/usr/bin:/bin`;
    host.list(host.address);
    host.start();
    await host.untilLogged("install NVIDIA's IMEX package");
    assert.ok(existsSync(host.path('run/imex-hosts')));
  });

  test('queries work on a host without IPv6', async (t) => {
    const host = await packagedHost(t, { PEER_NAMES: 'listed' });
    await host.isolate(t, 'echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6');
    await host.startWith(host.address);
    assert.match(host.read('run/imexd.cfg'), /^IMEX_CMD_BIND_INTERFACE_IP=0\.0\.0\.0$/m);
    assert.match((await host.exec('nvidia-imex-ctl', '-c', host.path('etc/config.cfg'), '-q')).stderr, /\[::\]/);
  });

  test("what would come as a surprise is warned of by the setting's name, and stops nothing", async (t) => {
    const env = { IMEX_CONFIG_OVERRIDES: 'imex_node_config_file=/x,log_level=3' };
    const host = await packagedHost(t, env, 'IMEX_NODE_CONFIG_FILE=/shared/nodes\nIMEX_ENABLE_AUTH_ENCRYPTION=1\n');
    await host.startWith(host.address);
    assert.match(host.log(), /OtherNodesFile: .*\/shared\/nodes.* set PEERS_FILE/);
    assert.match(host.log(), /SlotNamesAuthenticated: .*PEER_NAMES=listed, or IMEX_SECURITY_TARGET_OVERRIDE/);
    assert.match(host.log(), /SettingIgnored: IMEX_CONFIG_OVERRIDES pair 1 .*IMEX_NODE_CONFIG_FILE/);
    assert.match(host.read('run/imexd.cfg'), /^LOG_LEVEL=3$/m);
  });
});
