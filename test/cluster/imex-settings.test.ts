import assert from 'node:assert/strict';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { PlainHost } from './plain-host/host.ts';
import { MountedSecret, mtlsSettings } from './plain-host/secret.ts';

describe("IMEX's settings on a plain host", { concurrency: 3 }, () => {
  test('each swap of a Secret costs one paced signal, the same content none, and no key is logged', async (t) => {
    const host = await PlainHost.create(t, { LOG_VERBOSITY: '6' });
    const secret = new MountedSecret(host.path('secret'));
    host.env.IMEX_SET = mtlsSettings(secret.folder);
    await host.startWith(host.address);
    assert.equal(host.imex.view()?.tls, secret.digest());

    for (let rotation = 0; rotation < 2; rotation++) {
      secret.rotate();
      await host.until(() => host.imex.view()?.tls === secret.digest(), 'IMEX to have the new files');
    }
    secret.swap();
    host.daemon?.signal('SIGUSR2');
    await host.imex.untilSettled();
    assert.deepEqual([host.imex.starts(), host.imex.signals(), host.imex.journal('dropped')], [1, 2, []]);
    const written = [host.log(), ...['state', 'imexd.cfg'].map((file) => host.read(`run/${file}`))].join();
    assert.match(written, /CertificatesRotated/);
    assert.deepEqual(
      secret.material.filter((line) => written.includes(line)),
      [],
    );
  });

  test('files that are removed and written one by one cost one signal, once all are there', async (t) => {
    const host = await PlainHost.create(t);
    const files = ['tls.key', 'tls.crt', 'ca.crt'].map((name) => host.path(`etc/${name}`));
    for (const file of files) writeFileSync(file, 'old');
    host.env.IMEX_SET = mtlsSettings(host.path('etc'));
    await host.startWith(host.address);
    for (const file of files) rmSync(file);
    for (const file of files) {
      const queries = host.imex.journal('query').length;
      await host.until(() => host.imex.journal('query').length > queries, 'the next query');
      assert.equal(host.imex.signals(), 0);
      writeFileSync(file, 'new');
    }
    await host.until(() => host.imex.signals() === 1, 'the signal');
    assert.equal(host.imex.starts(), 1);
  });

  test('a template in the config folder is used, and a key that it lacks is warned of', async (t) => {
    const host = await PlainHost.create(t, { HOST_IMEX_CONFIG: '', IMEX_SET: 'LOG_LEVEL=1,LOG_LEVLE=2' });
    host.env.CONFIG_DIR = host.path('etc');
    writeFileSync(host.path('etc/imexd.cfg.tmpl'), 'LOG_LEVEL=4\nSITE=1\n');
    await host.startWith(host.address);
    assert.match(host.read('etc/imexd.cfg'), /^LOG_LEVEL=1\nSITE=1\n[^]*^LOG_LEVLE=2$/m);
    assert.deepEqual(host.log().match(/(?<=UnknownIMEXSetting: .*)LOG_\w+/g), ['LOG_LEVLE']);
  });

  test('an unknown placeholder or a bad pair ends it before anything is written', async (t) => {
    const host = await PlainHost.create(t);
    const refuses = async (why: RegExp) => {
      const { exitCode, stderr } = await host.command('run');
      assert.match(stderr, why);
      assert.deepEqual([exitCode, existsSync(host.path('run'))], [2, false]);
    };
    writeFileSync(host.path('etc/config.cfg'), 'A=1\nB={{ .IMEXNewThing }}\n');
    await refuses(/config\.cfg" line 2: the placeholder "\{\{ \.IMEXNewThing \}\}" is unknown/);
    host.env.IMEX_SET = 'LOG_LEVEL';
    await refuses(/IMEX_SET \(--imex-set\) is "LOG_LEVEL": write "LOG_LEVEL" as KEY=VALUE/);
  });
});
