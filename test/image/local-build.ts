// Builds the Dockerfile with no container engine and no image registry, on two base images that are made here.
import { cpSync, existsSync, mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { copyLibraries, shippedNode } from '../../sim/node.ts';

export const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
export const BASE_IMAGE = 'localhost/base';
const NODE_IMAGE = 'localhost/node';
const REGISTRY_CACHE = '/var/cache/downloads';

const output = async (file: string, ...args: string[]) => (await execa(file, args)).stdout;

export async function requireTools() {
  if (process.getuid?.() !== 0) throw new Error('The image test makes mounts and namespaces: run it as root');
  for (const tool of ['buildah', 'mmdebstrap', 'unshare', 'nsenter']) {
    await execa(tool, ['--version']).catch(() => {
      throw new Error(`${tool} is not on PATH: run 'apt-get install buildah mmdebstrap util-linux'`);
    });
  }
}

/** The shipped Node and this machine's npm, laid out as in Node's official image, and set to reach the same package registry. */
async function addNode(root: string) {
  const prefix = join(root, 'usr/local');
  const npm = dirname(dirname(realpathSync(await output('sh', '-c', 'command -v npm'))));
  cpSync(await shippedNode(), join(prefix, 'bin/node'));
  cpSync(npm, join(prefix, 'lib/node_modules/npm'), { recursive: true, verbatimSymlinks: true });
  symlinkSync('../lib/node_modules/npm/bin/npm-cli.js', join(prefix, 'bin/npm'));
  writeFileSync(join(prefix, 'LICENSE'), "Stands in for Node's licence.\n");

  const [registry, cafile] = await Promise.all(
    ['registry', 'cafile'].map((key) => output('npm', 'config', 'get', key)),
  );
  const settings = [`registry=${registry}`, `cache=${REGISTRY_CACHE}`, 'prefer-offline=true', 'update-notifier=false'];
  const authorities = [cafile, process.env.NODE_EXTRA_CA_CERTS].find((file) => file && existsSync(file));
  if (authorities) {
    cpSync(realpathSync(authorities), join(prefix, 'etc/authorities.pem'));
    settings.push('cafile=/usr/local/etc/authorities.pem');
  }
  writeFileSync(join(prefix, 'etc/npmrc'), settings.join('\n'));
}

/** Resolves to the image's configuration, the folder of its files, and a Buildah that knows it as localhost/daemon. */
export async function buildImage(buildArguments: Record<string, string>) {
  const store = temporaryFolder('image');
  const storage = ['--storage-driver=vfs', `--root=${store}/images`, `--runroot=${store}/run`];
  const buildah = async (...args: string[]) =>
    (await execa('buildah', [...storage, ...args], { env: { TMPDIR: store } })).stdout;

  const [, release] = /^ARG BASE_IMAGE=debian:(\w+)/m.exec(readFileSync(join(CHECKOUT, 'Dockerfile'), 'utf8'))!;
  const base = await buildah('from', 'scratch');
  const baseRoot = await buildah('mount', base);
  // In a mount namespace of its own, so that an interrupted run leaves nothing mounted.
  await execa('unshare', ['--mount', 'mmdebstrap', '--variant=apt', '--mode=root', release, baseRoot]);
  // The official image's Node is one file. conda-forge's has libraries, which both bases therefore get.
  await copyLibraries(join(baseRoot, 'usr/local'), await shippedNode());
  await buildah('commit', base, BASE_IMAGE);
  await addNode(baseRoot);
  await buildah('commit', '--rm', base, NODE_IMAGE);

  const downloads = await output('npm', 'config', 'get', 'cache');
  mkdirSync(downloads, { recursive: true });
  await buildah(
    'build',
    '--isolation=chroot',
    '--pull-never',
    `--volume=${downloads}:${REGISTRY_CACHE}`,
    ...Object.entries({ BASE_IMAGE, NODE_IMAGE, ...buildArguments }).map(
      ([key, value]) => `--build-arg=${key}=${value}`,
    ),
    '--tag=localhost/daemon',
    CHECKOUT,
  );
  const { OCIv1 } = JSON.parse(await buildah('inspect', '--type=image', 'localhost/daemon'));
  return {
    buildah,
    config: OCIv1.config,
    root: await buildah('mount', await buildah('from', '--pull-never', 'localhost/daemon')),
  };
}
