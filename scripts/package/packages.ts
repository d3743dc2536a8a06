// One description and one tree of files become a .deb, an RPM and a .tar.gz, each made by its format's own packager.
import { chmodSync, cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import manifest from '../../package.json' with { type: 'json' };
import type { Runtime } from './runtime.ts';
import { KUBECTL_PLUGIN, NAME, writeTree } from './tree.ts';

const PROJECT = fileURLToPath(new URL('../..', import.meta.url));
const HOME = `/usr/lib/${NAME}`;
const NEEDRESTART = `/etc/needrestart/conf.d/${NAME}.conf`;

const SUMMARY = 'supervisor for nvidia-imex';
const description = ({ version }: Runtime): string[] => [
  "Runs NVIDIA's IMEX under systemd, for a fixed rack or for each Slurm job.",
  `It carries its own Node.js ${version}.`,
];

export const FORMATS = ['deb', 'rpm', 'tar.gz'] as const;
export type Format = (typeof FORMATS)[number];

export interface PackageOptions<F extends Format = Format> {
  runtime: Runtime;
  version: string;
  /** Counts the packages of one version, so that a repository can deliver a fix of Node. */
  revision: number;
  maintainer: string;
  formats: readonly F[];
  /** The folder that gets the files. */
  out: string;
}

/** Packs the present build. Returns the path of each file. */
export async function buildPackages<F extends Format>(options: PackageOptions<F>): Promise<Record<F, string>> {
  const stage = mkdtempSync(join(tmpdir(), `${NAME}-package-`));
  try {
    await layOutRoot(join(stage, 'root'), options.runtime);
    mkdirSync(options.out, { recursive: true });
    const packers = { deb: packDeb, rpm: packRpm, 'tar.gz': packArchive };
    const files = {} as Record<F, string>;
    for (const format of options.formats) files[format] = await packers[format](stage, options);
    return files;
  } finally {
    rmSync(stage, { recursive: true, force: true });
  }
}

const beside = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

/** To dpkg and to rpm, a tilde is what makes a pre-release older than its release. */
const sortable = (version: string): string => version.replace('-', '~');

/** Lays out the files as they are on a host. */
async function layOutRoot(root: string, runtime: Runtime): Promise<void> {
  const place = (path: string): string => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    return join(root, path);
  };
  const home = place(HOME);
  writeTree(home, PROJECT, runtime);
  for (const link of [NAME, KUBECTL_PLUGIN]) symlinkSync(`../lib/${NAME}/bin/${link}`, place(`/usr/bin/${link}`));
  cpSync(join(home, `systemd/${NAME}.service`), place(`/usr/lib/systemd/system/${NAME}.service`));
  cpSync(beside('needrestart.conf'), place(NEEDRESTART));
  const licences = ['LICENSE', 'dist/THIRD-PARTY-LICENSES.txt', 'runtime/LICENSE'];
  const copyright = licences.map((path) => `==> ${HOME}/${path} <==\n\n${readFileSync(join(home, path), 'utf8')}`);
  writeFileSync(place(`/usr/share/doc/${NAME}/copyright`), copyright.join('\n'));
  await evenOutModes(root);
}

/** Whatever the umask of the checkout, all may read and only root may write. */
async function evenOutModes(folder: string): Promise<void> {
  await execa('chmod', ['-R', 'u=rwX,go=rX,a-s', folder]);
}

async function packArchive(stage: string, { runtime, version, out }: PackageOptions): Promise<string> {
  const archive = join(out, `${NAME}-${version}-linux-${runtime.architecture}.tar.gz`);
  const flags = '--create --gzip --force-local --sort=name --owner=0 --group=0 --numeric-owner'.split(' ');
  await execa('tar', [...flags, '-f', archive, '-C', join(stage, 'root', dirname(HOME)), NAME]);
  return archive;
}

async function packDeb(stage: string, options: PackageOptions): Promise<string> {
  const { runtime, version, revision, maintainer, out } = options;
  const root = join(stage, 'root');
  const { stdout: size } = await execa('du', ['-sk', '--apparent-size', root]);
  const { stdout: sums } = await execa('find', ['usr', '-type', 'f', '-exec', 'md5sum', '{}', '+'], { cwd: root });
  const control = [
    `Package: ${NAME}`,
    `Version: ${sortable(version)}-${revision}`,
    `Architecture: ${runtime.architecture}`,
    `Maintainer: ${maintainer}`,
    `Installed-Size: ${Number.parseInt(size, 10)}`,
    `Depends: ${[...runtime.depends.deb, 'util-linux', 'mount'].join(', ')}`,
    'Section: admin',
    'Priority: optional',
    `Description: ${[SUMMARY, ...description(runtime)].join('\n ')}`,
  ];
  const folder = join(root, 'DEBIAN');
  cpSync(beside('debian'), folder, { recursive: true });
  for (const script of ['postinst', 'prerm', 'postrm']) chmodSync(join(folder, script), 0o755);
  writeFileSync(join(folder, 'control'), `${control.join('\n')}\n`);
  writeFileSync(join(folder, 'md5sums'), `${sums}\n`);
  writeFileSync(join(folder, 'conffiles'), `${NEEDRESTART}\n`);
  await evenOutModes(folder);

  const deb = join(out, `${NAME}_${version}-${revision}_${runtime.architecture}.deb`);
  // Every dpkg reads gzip, and a node unpacks it several times faster than xz.
  await execa('dpkg-deb', ['--root-owner-group', '-Zgzip', '-z6', '--build', root, deb]);
  rmSync(folder, { recursive: true });
  return deb;
}

async function packRpm(stage: string, options: PackageOptions): Promise<string> {
  const { runtime, version, revision, maintainer, out } = options;
  const architecture = runtime.architecture === 'arm64' ? 'aarch64' : 'x86_64';
  const literal = (text: string): string => text.replaceAll('%', '%%');
  const script = (name: string): string => literal(readFileSync(beside(`debian/${name}`), 'utf8'));
  // The scripts are those of the .deb. rpm passes them the number of versions that will be left.
  const spec = `Name: ${NAME}
Version: ${sortable(version)}
Release: ${revision}
Summary: ${SUMMARY}
License: ${manifest.license}
Packager: ${literal(maintainer)}
AutoReqProv: no
Requires: ${[...runtime.depends.rpm, 'util-linux'].join(', ')}
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio
%description
${description(runtime).join('\n')}
%install
cp -a "%{_topdir}/root/." "%{buildroot}"
%files
%defattr(-,root,root,-)
${HOME}
/usr/bin/*
/usr/lib/systemd/system/*
/usr/share/doc/${NAME}
%config(noreplace) ${NEEDRESTART}
%post
set -- configure
${script('postinst')}
%preun
[ "$1" = 0 ] || exit 0
set -- remove
${script('prerm')}
%postun
[ "$1" = 0 ] || exit 0
set -- remove
${script('postrm')}`;
  writeFileSync(join(stage, 'spec'), spec);
  const macros = [`_topdir ${stage}`, `_rpmdir ${stage}`, '_rpmfilename package.rpm'];
  const defines = macros.flatMap((macro) => ['--define', macro]);
  await execa('rpmbuild', ['-bb', '--target', `${architecture}-linux`, ...defines, join(stage, 'spec')]);
  const rpm = join(out, `${NAME}-${version}-${revision}.${architecture}.rpm`);
  cpSync(join(stage, 'package.rpm'), rpm);
  return rpm;
}
