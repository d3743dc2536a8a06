import { chmodSync, cpSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import type { Runtime } from './runtime.ts';
import { KUBECTL_PLUGIN, NAME, writeTree } from './tree.ts';

const PROJECT = fileURLToPath(new URL('../..', import.meta.url));
const HOME = `/usr/lib/${NAME}`;

export interface PackageOptions {
  runtime: Runtime;
  version: string;
  maintainer: string;
  /** The folder that gets the two files. */
  out: string;
}

/** Packs the present build. Returns the paths of the two files. */
export async function buildPackages(options: PackageOptions): Promise<{ deb: string; archive: string }> {
  const { runtime, version, out } = options;
  const stage = mkdtempSync(join(tmpdir(), `${NAME}-package-`));
  try {
    const tree = join(stage, NAME);
    writeTree(tree, PROJECT, runtime);
    await evenOutModes(tree);
    mkdirSync(out, { recursive: true });
    const archive = join(out, `${NAME}-${version}-linux-${runtime.architecture}.tar.gz`);
    const owner = ['--owner=0', '--group=0', '--numeric-owner'];
    await execa('tar', [
      '--create',
      '--gzip',
      '--force-local',
      '--sort=name',
      ...owner,
      '-f',
      archive,
      '-C',
      stage,
      NAME,
    ]);

    const root = join(stage, 'deb');
    await layOutDeb(root, tree, options);
    const deb = join(out, `${NAME}_${version}_${runtime.architecture}.deb`);
    // Every dpkg reads gzip, and a node unpacks it several times faster than xz.
    await execa('dpkg-deb', ['--root-owner-group', '-Zgzip', '-z6', '--build', root, deb]);
    return { deb, archive };
  } finally {
    rmSync(stage, { recursive: true, force: true });
  }
}

/** Whatever the umask of the checkout, all may read and only root may write. */
async function evenOutModes(folder: string): Promise<void> {
  await execa('chmod', ['-R', 'u=rwX,go=rX,a-s', folder]);
}

async function layOutDeb(root: string, tree: string, { runtime, version, maintainer }: PackageOptions): Promise<void> {
  const place = (path: string): string => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    return join(root, path);
  };
  const home = place(HOME);
  renameSync(tree, home);
  for (const link of [NAME, KUBECTL_PLUGIN]) symlinkSync(`../lib/${NAME}/bin/${link}`, place(`/usr/bin/${link}`));
  cpSync(join(home, `systemd/${NAME}.service`), place(`/usr/lib/systemd/system/${NAME}.service`));
  const licences = ['LICENSE', 'dist/THIRD-PARTY-LICENSES.txt', 'runtime/LICENSE'];
  const copyright = licences.map((path) => `==> ${HOME}/${path} <==\n\n${readFileSync(join(home, path), 'utf8')}`);
  writeFileSync(place(`/usr/share/doc/${NAME}/copyright`), copyright.join('\n'));

  const { stdout: size } = await execa('du', ['-sk', '--apparent-size', root]);
  const { stdout: sums } = await execa('find', ['usr', '-type', 'f', '-exec', 'md5sum', '{}', '+'], { cwd: root });
  writeFileSync(place('DEBIAN/md5sums'), `${sums}\n`);
  const control = [
    `Package: ${NAME}`,
    // To dpkg, a tilde is what makes a pre-release older than its release.
    `Version: ${version.replace('-', '~')}`,
    `Architecture: ${runtime.architecture}`,
    `Maintainer: ${maintainer}`,
    `Installed-Size: ${Number.parseInt(size, 10)}`,
    `Depends: ${[...runtime.depends, 'util-linux', 'mount'].join(', ')}`,
    'Section: admin',
    'Priority: optional',
    'Description: supervisor for nvidia-imex',
    " Runs NVIDIA's IMEX under systemd, for a fixed rack or for each Slurm job.",
    ` It carries its own Node.js ${runtime.version}.`,
  ];
  writeFileSync(place('DEBIAN/control'), `${control.join('\n')}\n`);
  for (const script of ['postinst', 'prerm', 'postrm']) {
    cpSync(fileURLToPath(new URL(`debian/${script}`, import.meta.url)), place(`DEBIAN/${script}`));
    chmodSync(place(`DEBIAN/${script}`), 0o755);
  }
  await evenOutModes(root);
}
