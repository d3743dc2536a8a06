import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { execa } from 'execa';
import manifest from '../../package.json' with { type: 'json' };
import { buildPackages } from '../../scripts/package/packages.ts';
import { inspectRuntime } from '../../scripts/package/runtime.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';

const NAME = 'compute-domain-daemon';
const ELF_MACHINE_AT = 18;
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

test("both packages are for the runtime's architecture, and hold it with the licences and the SBOM", async () => {
  const runtime = await inspectRuntime(...pretendNode('22.1.0', { machine: AARCH64 }));
  const out = temporaryFolder('packages');
  const { deb, archive } = await buildPackages({ runtime, version: manifest.version, maintainer: 'Site', out });
  assert.deepEqual(
    [deb, archive],
    [`${out}/${NAME}_${manifest.version}_arm64.deb`, `${out}/${NAME}-${manifest.version}-linux-arm64.tar.gz`],
  );
  const { stdout: fields } = await execa('dpkg-deb', ['--field', deb, 'Architecture', 'Depends']);
  assert.match(fields, /^Architecture: arm64\nDepends: libc6 \(>= 2\.\d+\), util-linux/);

  await execa('dpkg-deb', ['--extract', deb, join(out, 'deb')]);
  await execa('tar', ['-xzf', archive, '-C', out]);
  await execa('diff', ['-r', join(out, NAME), join(out, 'deb/usr/lib', NAME)]);
  const read = (path: string) => readFileSync(join(out, 'deb/usr', path), 'utf8');
  assert.match(read(`share/doc/${NAME}/copyright`), /Apache License.*commander.*the terms of the runtime/s);
  assert.match(read(`lib/systemd/system/${NAME}.service`), /KEEP_SUPERVISOR=true/);
  assert.equal(read('bin/kubectl-computedomain'), read(`lib/${NAME}/bin/${NAME}`));
  const purls = JSON.parse(read(`lib/${NAME}/dist/sbom.cdx.json`)).components.map(({ purl }) => purl);
  assert.match(purls.join(), /pkg:npm\/commander@.*pkg:generic\/node@22\.1\.0$/);

  const { stdout: listing } = await execa('dpkg-deb', ['--contents', deb]);
  assert.match(listing, /^-rwxr-xr-x root\/root .*slurm\/prolog$/m);
  assert.doesNotMatch(listing, /^[-d](?:.{4}w|.{7}w)/m);
});

test('a runtime that would not work on a host is refused, with the reason', async () => {
  await assert.rejects(inspectRuntime(...pretendNode('20.9.0')), /is Node.js 20.9.0: .* 20.19 or later/);
  await assert.rejects(inspectRuntime(...pretendNode('22.1.0', { from: '/bin/bash' })), /needs libtinfo/);
  await assert.rejects(inspectRuntime(...pretendNode('22.1.0', { machine: 22 })), /is for IBM S\/390/);
  await assert.rejects(inspectRuntime('/bin/true', undefined), /does not look like Node.js/);
  await assert.rejects(inspectRuntime('package.json', undefined), /is not a Linux program/);
  await assert.rejects(inspectRuntime(pretendNode('22.1.0')[0], undefined), /--node-licence/);
});
