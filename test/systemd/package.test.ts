import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { execa } from 'execa';
import { buildPackages, FORMATS } from '../../scripts/package/packages.ts';
import { inspectRuntime, NODE_MAJOR } from '../../scripts/package/runtime.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';

const NAME = 'compute-domain-daemon';
const ELF_MACHINE_AT = 18;
const VERSION = `${NODE_MAJOR}.1.0`;
const AARCH64 = 183;

/** A small program that passes for Node, since packing the real one takes long. test:vm does that. */
function pretendNode(version: string, { from = '/bin/true', machine = 0 } = {}) {
  const folder = temporaryFolder('runtime');
  const bytes = Buffer.concat([readFileSync(from), Buffer.from(`node.js/v${version}\0`)]);
  if (machine) bytes.writeUInt16LE(machine, ELF_MACHINE_AT);
  writeFileSync(join(folder, 'node'), bytes);
  writeFileSync(join(folder, 'terms'), 'the terms of the runtime');
  return [join(folder, 'node'), join(folder, 'terms')] as const;
}

test("all packages are for the runtime's architecture, and hold it with the licences and the SBOM", async () => {
  const runtime = await inspectRuntime(...pretendNode(VERSION, { machine: AARCH64 }));
  const out = temporaryFolder('packages');
  const options = { runtime, version: '1.2.0-rc.1', revision: 3, maintainer: 'Site 100%{x}', formats: FORMATS, out };
  const { deb, rpm, 'tar.gz': archive } = await buildPackages(options);
  assert.deepEqual(
    [deb, rpm, archive].map((path) => path.replace(`${out}/${NAME}`, '')),
    ['_1.2.0-rc.1-3_arm64.deb', '-1.2.0-rc.1-3.aarch64.rpm', '-1.2.0-rc.1-linux-arm64.tar.gz'],
  );
  const { stdout: fields } = await execa('dpkg-deb', ['--field', deb, 'Version', 'Architecture', 'Depends']);
  assert.match(fields, /^Version: 1.2.0~rc.1-3\nArchitecture: arm64\nDepends: libc6 \(>= 2\.\d+\), util-linux/);

  await execa('dpkg-deb', ['--extract', deb, join(out, 'deb')]);
  await execa('tar', ['-xzf', archive, '-C', out]);
  await execa('diff', ['-r', join(out, NAME), join(out, 'deb/usr/lib', NAME)]);
  const read = (path: string) => readFileSync(join(out, 'deb/usr', path), 'utf8');
  assert.match(read(`share/doc/${NAME}/copyright`), /Apache License.*commander.*the terms of the runtime/s);
  assert.match(read(`lib/systemd/system/${NAME}.service`), /KEEP_SUPERVISOR=true/);
  assert.equal(read('bin/kubectl-computedomain'), read(`lib/${NAME}/bin/${NAME}`));
  const purls = JSON.parse(read(`lib/${NAME}/dist/sbom.cdx.json`)).components.map(({ purl }) => purl);
  assert.match(purls.join(), /pkg:npm\/commander@.*pkg:generic\/node@\d+\.1\.0$/);

  const { stdout: listing } = await execa('dpkg-deb', ['--contents', deb]);
  assert.match(listing, /^-rwxr-xr-x root\/root .*slurm\/prolog$/m);
  assert.doesNotMatch(listing, /^[-d](?:.{4}w|.{7}w)/m);

  const query = async (...flags) => (await execa('rpm', ['-qp', '--dbpath', join(out, 'db'), ...flags, rpm])).stdout;
  assert.equal(await query('--qf', '%{VERSION}-%{RELEASE} %{ARCH} %{PACKAGER}'), '1.2.0~rc.1-3 aarch64 Site 100%{x}');
  assert.match(await query('--requires'), /^libc\.so\.6\(GLIBC_2\.\d+\)\(64bit\)$/m);
  const postinst = readFileSync(new URL('../../scripts/package/debian/postinst', import.meta.url), 'utf8');
  assert.equal(await query('--qf', '%{POSTIN}'), `set -- configure\n${postinst.trimEnd()}`);
  mkdirSync(join(out, 'rpm'));
  await execa('rpm2archive', ['-'], { inputFile: rpm }).pipe('tar', ['-xz', '-C', join(out, 'rpm')]);
  await execa('diff', ['-r', '--no-dereference', join(out, 'rpm'), join(out, 'deb')]);

  // needrestart runs this file as Perl, and restarts no service that matches a pattern with the value 0.
  const spared =
    'do $ARGV[0]; print grep { my $unit = $_; grep { $unit =~ $_ && !$nrconf{override_rc}{$_} } keys %{$nrconf{override_rc}} } @ARGV';
  const units = [`${NAME}.service`, 'ssh.service'];
  const config = join(out, `deb/etc/needrestart/conf.d/${NAME}.conf`);
  assert.equal((await execa('perl', ['-e', spared, config, ...units])).stdout, units[0]);
});

test('a runtime that would not work on a host is refused, with the reason', async () => {
  await assert.rejects(inspectRuntime(...pretendNode('20.9.0')), /is Node.js 20.9.0: give --node/);
  await assert.rejects(inspectRuntime(...pretendNode(VERSION, { from: '/bin/bash' })), /needs libtinfo/);
  await assert.rejects(inspectRuntime(...pretendNode(VERSION, { machine: 22 })), /is for IBM S\/390/);
  await assert.rejects(inspectRuntime('/bin/true', undefined), /does not look like Node.js/);
  await assert.rejects(inspectRuntime('package.json', undefined), /is not a Linux program/);
  await assert.rejects(inspectRuntime(pretendNode(VERSION)[0], undefined), /--node-licence/);
});
