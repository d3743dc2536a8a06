// The programs here are empty stand-ins, and the release server is local: only the finding is under test.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { execa } from 'execa';
import { findBinaries } from '../../../sim/control-plane/binaries.ts';
import { temporaryFolder } from '../../../sim/host/reaper.ts';

const PROGRAMS = ['etcd', 'kube-apiserver', 'kubectl'];

function programsIn(folder, names = PROGRAMS) {
  mkdirSync(folder, { recursive: true });
  for (const name of names) writeFileSync(join(folder, name), randomBytes(100_000), { mode: 0o755 });
  return folder;
}

async function machine(t, { checksum, status = 200, cutOff = false } = {}) {
  const home = temporaryFolder('test');
  const packed = programsIn(join(home, 'release/controller-tools/envtest'));
  const tar = await execa('tar', ['-czf', '-', '-C', join(home, 'release'), 'controller-tools'], {
    encoding: 'buffer',
    stripFinalNewline: false,
  });
  const archive = tar.stdout;
  const requests = [];
  const server = createServer(({ url }, response) => {
    requests.push(url);
    const sum = checksum ?? createHash('sha512').update(archive).digest('hex');
    if (url.endsWith('.sha512')) return response.writeHead(status).end(`${sum}  /envtest.tar.gz\n`);
    response.writeHead(status, { 'content-length': archive.length });
    return cutOff ? response.write(archive.subarray(0, 1000), () => response.destroy()) : response.end(archive);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());

  const path = programsIn(join(home, 'bin'), []);
  const env = { HOME: home, PATH: path, ENVTEST_RELEASES_URL: `http://127.0.0.1:${server.address().port}` };
  const said = [];
  const find = (more) => findBinaries({ env: { ...env, ...more }, progress: (line) => said.push(line) });
  return { home, path, packed, requests, said, find, cache: join(home, '.cache/compute-domain-daemon') };
}

test('KUBEBUILDER_ASSETS comes before PATH, and neither downloads anything', async (t) => {
  const { home, path, find, requests } = await machine(t);
  programsIn(path, [...PROGRAMS, 'kube-controller-manager']);
  assert.equal((await find()).etcd, join(path, 'etcd'));
  const found = await find({ KUBEBUILDER_ASSETS: programsIn(join(home, 'assets')) });
  assert.equal(found.apiServer, join(home, 'assets/kube-apiserver'));
  assert.equal(found.controllerManager, join(path, 'kube-controller-manager'));
  assert.deepEqual(requests, []);
});

test('a KUBEBUILDER_ASSETS without the programs is an error that names it', async (t) => {
  const { home, find } = await machine(t);
  await assert.rejects(find({ KUBEBUILDER_ASSETS: join(home, 'typo') }), /KUBEBUILDER_ASSETS is ".*typo".*unset it/);
});

test('the envtest archive is downloaded once for many who look at once, with progress, and then cached', async (t) => {
  const { find, requests, said, packed, cache } = await machine(t);
  const found = [...(await Promise.all([find(), find(), find()])), await find()];
  assert.equal(new Set(found.map(({ kubectl }) => kubectl)).size, 1);
  assert.ok(found[0].kubectl.startsWith(cache));
  assert.deepEqual(readFileSync(found[0].kubectl), readFileSync(join(packed, 'kubectl')));
  assert.equal(found[0].controllerManager, undefined);
  assert.match(requests[1], /^\/(envtest-v\d+\.\d+\.\d+)\/\1-linux-(amd64|arm64)\.tar\.gz$/);
  assert.deepEqual(requests, [`${requests[1]}.sha512`, requests[1]]);
  assert.match(said.at(-1), /downloaded 0\.3 of 0\.3 MiB/);
});

for (const [what, options, message] of [
  ['a wrong checksum', { checksum: 'ab'.repeat(64) }, /SHA-512/],
  ['a missing release', { status: 404 }, /HTTP 404/],
  ['a download that breaks off', { cutOff: true }, /envtest archive/],
]) {
  test(`${what} is an error with a way out, and leaves nothing in the cache`, async (t) => {
    const { find, cache } = await machine(t, options);
    await assert.rejects(find(), ({ message: said }) => message.test(said) && said.includes('KUBEBUILDER_ASSETS'));
    assert.deepEqual(readdirSync(cache), []);
  });
}

test('micromamba comes before the download, and is asked for conda-forge alone', async (t) => {
  const { home, path, packed, find, requests } = await machine(t);
  const script = `#!/bin/sh
    echo "$*" >"$HOME/arguments"
    while [ "$1" != --prefix ]; do shift; done
    PATH=$TOOLS; mkdir -p "$2" && cp -r "$PACKED" "$2/bin"`;
  writeFileSync(join(path, 'micromamba'), script, { mode: 0o755 });
  const { etcd } = await find({ TOOLS: process.env.PATH, PACKED: packed });
  assert.deepEqual(readFileSync(etcd), readFileSync(join(packed, 'etcd')));
  const given = readFileSync(join(home, 'arguments'), 'utf8');
  assert.match(given, /--override-channels --channel conda-forge .* kubernetes-server\S* kubernetes-client\S* etcd/);
  assert.deepEqual(requests, []);
});

test('when micromamba fails, the archive is used', async (t) => {
  const { path, find, requests } = await machine(t);
  symlinkSync('/bin/false', join(path, 'micromamba'));
  await find();
  assert.equal(requests.length, 2);
});

test('another operating system is told so, with a container recipe', async () => {
  await assert.rejects(
    findBinaries({ platform: 'darwin' }),
    /need Linux, and this is darwin.*\ndocker run .*npm start/,
  );
});
