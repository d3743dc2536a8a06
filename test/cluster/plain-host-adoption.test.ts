import assert from 'node:assert/strict';
import { mkdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { claimAddress } from '../../sim/host/claims.ts';
import { PlainHost } from './plain-host/host.ts';

const [A, B] = [await claimAddress(), await claimAddress()];

/** Does the damage while no supervisor can see it, and waits until the next one has logged `warning`. */
async function replaceSupervisor(host: PlainHost, damage: () => void, warning: string) {
  const [pid, from] = [host.supervisorPid(), host.log().length];
  process.kill(pid, 'SIGSTOP');
  damage();
  process.kill(pid, 'SIGKILL');
  await host.until(() => host.log().includes(warning, from) && host.supervisorPid() !== pid, `the warning: ${warning}`);
}

describe("a plain host's next supervisor", { concurrency: 3 }, () => {
  for (const PEER_NAMES of ['scoped', 'listed']) {
    test(`keeps IMEX and its files through no DNS and a missing or half-written peers file (${PEER_NAMES})`, async (t) => {
      const host = await PlainHost.create(t, { KEEP_SUPERVISOR: 'true', PEER_NAMES });
      writeFileSync(host.path('etc/hosts'), `${A} peer\n${host.address} own\n`);
      host.name('peer', A);
      host.name('own', host.address);
      await host.startWith('peer', 'own');
      const stamps = () =>
        ['etc/hosts', 'run/nodes.cfg', 'run/imexd.cfg'].map((file) => statSync(host.path(file)).mtimeMs);
      const before = stamps();
      const damages: Record<string, () => void> = {
        'it keeps its last address': () => ['peer', 'own'].forEach((name) => rmSync(host.path(`names/${name}`))),
        'drops this node': () => host.list('peer'),
        'does not exist': () => rmSync(host.peersFile),
        'is a folder': () => mkdirSync(host.peersFile),
      };
      for (const [warning, damage] of Object.entries(damages)) {
        await replaceSupervisor(host, damage, warning);
        await host.untilReady();
      }
      rmSync(host.peersFile, { recursive: true });
      host.list('peer', 'own');
      assert.equal((await host.command('check', '--wait', '60s')).exitCode, 0);
      assert.deepEqual([host.imex.starts(), host.imex.journal('shutdown'), stamps()], [1, [], before]);
    });
  }

  test('still reaches an IMEX whose config has been changed or broken, and gives the next IMEX the new one', async (t) => {
    const host = await PlainHost.create(t, { KEEP_SUPERVISOR: 'true' });
    await host.startWith(A, host.address);
    const save = (text: string) => () => writeFileSync(host.path('etc/config.cfg'), text);
    await replaceSupervisor(host, save('IMEX_CMD_PORT=none\n'), "the running IMEX's config stays in use");
    await replaceSupervisor(
      host,
      save('LOG_LEVEL=4\nSERVER_PORT=50000\nIMEX_CMD_PORT=50007\n'),
      'keeps its old IMEX_CMD_PORT',
    );
    host.list(B, host.address);
    await host.untilKnown(B, host.address);
    assert.equal((await host.command('check', '--wait', '60s')).exitCode, 0);
    assert.deepEqual([host.imex.starts(), host.read('run/imexd.cfg').match(/5000[57]/)?.[0]], [1, '50005']);

    host.imex.signal('SIGKILL');
    await host.until(() => host.imex.journal('serving').length === 2, 'the next IMEX');
    assert.equal((await host.command('check', '--wait', '60s')).exitCode, 0);
    assert.match(host.read('run/imexd.cfg'), /^IMEX_CMD_PORT=50007$/m);
  });

  test('whose record is lost does not restart IMEX for an edit that waits for a reload', async (t) => {
    const host = await PlainHost.create(t, { KEEP_SUPERVISOR: 'true', PEER_NAMES: 'listed' });
    await host.startWith(A, host.address);
    const damage = () => {
      host.list(host.address, B);
      rmSync(host.path('run/imex.json'));
    };
    await replaceSupervisor(host, damage, "waits for 'systemctl reload");
    await host.untilReady();
    assert.deepEqual([host.imex.starts(), host.imex.signals(), host.known()], [1, 0, [A, host.address]]);
  });

  test('that finds slot names which nobody asked for keeps them across restarts, until PEER_NAMES is set', async (t) => {
    const host = await PlainHost.create(t);
    await host.startWith(A, host.address);
    const first = host.daemon;
    t.after(() => first?.kill());
    first?.signal('SIGKILL');
    await first?.exited;
    // As after an upgrade from 0.2.0, whose default they were.
    delete host.env.PEER_NAMES;
    host.start();
    await host.untilLogged('SlotNamesKept');
    const firstLineAfterRestart = async () => {
      await host.stop();
      await host.startWith(A, host.address);
      return host.imex.view()?.names[0];
    };
    assert.equal(await firstLineAfterRestart(), 'compute-domain-daemon-0000');
    host.env.PEER_NAMES = 'listed';
    assert.equal(await firstLineAfterRestart(), A);
  });

  test('that is started by hand with other names keeps those of the running IMEX', async (t) => {
    const host = await PlainHost.create(t);
    await host.startWith(A, host.address);
    const first = host.daemon;
    t.after(() => first?.kill());
    first?.signal('SIGKILL');
    await first?.exited;
    host.env.PEER_NAMES = 'listed';
    host.list(B, host.address);
    host.start();
    await host.untilKnown(B, host.address);
    assert.match(host.log(), /IMEXConfigChanged: .*PEER_NAMES/);
    assert.deepEqual([host.imex.starts(), host.imex.view()?.names.length], [1, 18]);
  });
});
