import { createHash } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { reapFolder, temporaryFolder } from '../../sim/host/reaper.ts';
import { shippedNode } from '../../sim/node.ts';
import { CACHE } from '../../sim/programs.ts';
import { unpackLastRelease } from '../chart/last-release.ts';
import { CHECKOUT } from '../cluster/deploy/operator-shell.ts';
import { buildImage, requireTools } from '../image/local-build.ts';

export const IMAGES = {
  current: 'localhost/daemon:test',
  /** The same under another tag, to upgrade to. */
  next: 'localhost/daemon:next',
  lastRelease: 'localhost/daemon:0.2.0',
  /** The base, told to sleep, so that no compiler and no registry is needed for a pause program. */
  sandbox: 'localhost/sandbox:test',
};
const PRODUCT = 'opt/compute-domain-daemon';

const digestOf = (file: string) => createHash('sha256').update(readFileSync(file)).digest('hex');

/** Builds the Dockerfile, once for each version of it. Resolves to a folder with the image's root.tar and config.json. */
async function baseImage() {
  const folder = join(CACHE, `image-${digestOf(join(CHECKOUT, 'Dockerfile')).slice(0, 12)}`);
  if (!existsSync(folder)) {
    await requireTools();
    mkdirSync(CACHE, { recursive: true });
    const draft = reapFolder(mkdtempSync(`${folder}.draft-`));
    const { root, config } = await buildImage({});
    await execa('tar', ['-cf', join(draft, 'root.tar'), '-C', root, `--exclude=./${PRODUCT}/dist`, '.']);
    writeFileSync(join(draft, 'config.json'), JSON.stringify(config));
    renameSync(draft, folder);
  }
  return folder;
}

/** Builds a checkout under the image's Node, so that V8's code cache fits, and packs it as a layer. */
async function productLayer(checkout: string, layer: string) {
  await execa(await shippedNode(), ['--import', 'tsx', 'scripts/build.ts'], { cwd: checkout });
  await execa('tar', [
    '-cf',
    layer,
    '-C',
    checkout,
    '--mode=u=rwX,go=rX',
    `--transform=s,^,${PRODUCT}/,`,
    'bin',
    'dist',
  ]);
}

/** Resolves to an archive of IMAGES, as `docker save` writes one. Nothing is compressed, which spares the guests minutes. */
export async function imageArchive() {
  const folder = temporaryFolder('images');
  const release = await unpackLastRelease();
  symlinkSync(join(CHECKOUT, 'node_modules'), join(release, 'node_modules'));
  const [base] = await Promise.all([
    baseImage(),
    productLayer(CHECKOUT, join(folder, 'current.tar')),
    productLayer(release, join(folder, 'release.tar')),
  ]);
  symlinkSync(join(base, 'root.tar'), join(folder, 'root.tar'));

  const config = JSON.parse(readFileSync(join(base, 'config.json'), 'utf8'));
  const manifest = [
    { RepoTags: [IMAGES.current, IMAGES.next], Layers: ['root.tar', 'current.tar'], config },
    { RepoTags: [IMAGES.lastRelease], Layers: ['root.tar', 'release.tar'], config },
    {
      RepoTags: [IMAGES.sandbox],
      Layers: ['root.tar'],
      config: { ...config, Entrypoint: ['sleep'], Cmd: ['infinity'] },
    },
  ].map((image, at) => {
    const rootfs = { type: 'layers', diff_ids: image.Layers.map((layer) => `sha256:${digestOf(join(folder, layer))}`) };
    writeFileSync(
      join(folder, `${at}.json`),
      JSON.stringify({ architecture: 'amd64', os: 'linux', config: image.config, rootfs }),
    );
    return { RepoTags: image.RepoTags, Layers: image.Layers, Config: `${at}.json` };
  });
  writeFileSync(join(folder, 'manifest.json'), JSON.stringify(manifest));
  await execa('tar', ['--dereference', '-cf', 'images.tar', ...readdirSync(folder)], { cwd: folder });
  return join(folder, 'images.tar');
}
