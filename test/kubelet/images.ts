import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { execa } from 'execa';
import { reapFolder, temporaryFolder } from '../../sim/host/reaper.ts';
import { shippedNode } from '../../sim/node.ts';
import { CACHE } from '../../sim/programs.ts';
import { unpackLastRelease } from '../chart/last-release.ts';
import { CHECKOUT, projectFile } from '../cluster/deploy/operator-shell.ts';
import { buildImage, requireTools } from '../image/local-build.ts';

export const IMAGES = {
  current: 'localhost/daemon:test',
  /** The same under another tag, to upgrade to. */
  next: 'localhost/daemon:next',
  lastRelease: 'localhost/daemon:0.2.0',
  /** The same layers, told to sleep, so that no compiler and no registry is needed for a pause program. */
  sandbox: 'localhost/sandbox:test',
};
const PRODUCT = '/opt/compute-domain-daemon';

/** Builds the Dockerfile, once for each version of it, and resolves to the image as an OCI layout. */
async function baseImage() {
  const digest = createHash('sha256').update(projectFile('Dockerfile')).digest('hex');
  const layout = join(CACHE, `image-${digest.slice(0, 12)}`);
  if (!existsSync(layout)) {
    mkdirSync(CACHE, { recursive: true });
    const draft = reapFolder(mkdtempSync(`${layout}.draft-`));
    const { buildah } = await buildImage({});
    await buildah('push', '--disable-compression', 'localhost/daemon', `oci:${draft}:base`);
    renameSync(draft, layout);
  }
  return layout;
}

/** Under the image's Node, so that V8's code cache fits. */
async function build(folder: string) {
  await execa(await shippedNode(), ['--import', 'tsx', 'scripts/build.ts'], { cwd: folder });
  return folder;
}

/** Resolves to an OCI archive with all of IMAGES. Each is the base with a fresh build laid over the product's folder. */
export async function imageArchive() {
  await requireTools();
  const release = await unpackLastRelease();
  symlinkSync(join(CHECKOUT, 'node_modules'), join(release, 'node_modules'));
  const [base] = await Promise.all([baseImage(), build(CHECKOUT), build(release)]);

  const folder = temporaryFolder('images');
  const layout = join(folder, 'layout');
  const storage = ['--storage-driver=vfs', `--root=${folder}/store`, `--runroot=${folder}/run`];
  const buildah = async (...args: string[]) =>
    (await execa('buildah', [...storage, ...args], { cwd: CACHE, env: { TMPDIR: folder } })).stdout;
  async function add(source: string, names: string[], config: string[] = []) {
    // Buildah makes an image's name of the path, and refuses a folder such as .cache in it.
    const container = await buildah('from', `oci:${basename(base)}:base`);
    const product = join(await buildah('mount', container), PRODUCT);
    rmSync(join(product, 'dist'), { recursive: true });
    await execa('cp', ['-R', join(source, 'bin'), join(source, 'dist'), product]);
    await execa('chmod', ['-R', 'u=rwX,go=rX', product]);
    if (config.length > 0) await buildah('config', ...config, container);
    const id = await buildah('commit', '--quiet', '--rm', container);
    for (const name of names) await buildah('push', '--disable-compression', id, `oci:${layout}:${name}`);
  }
  await add(CHECKOUT, [IMAGES.current, IMAGES.next]);
  await add(release, [IMAGES.lastRelease]);
  await add(CHECKOUT, [IMAGES.sandbox], ['--entrypoint=["sleep"]', '--cmd=infinity']);
  await execa('tar', ['-cf', join(folder, 'images.tar'), '-C', layout, '.']);
  return join(folder, 'images.tar');
}
