import { createHash } from 'node:crypto';
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { execa } from 'execa';

/** The one major that the image and the packages carry, and that CI tests. */
export const NODE_MAJOR = Number(readFileSync(new URL('../../.node-version', import.meta.url), 'utf8'));

/** The Node binary that a package carries. It may be another architecture's, so it is read and never run. */
export interface Runtime {
  binary: string;
  /** The libraries of its own installation, which go into `lib/` beside it. A build from nodejs.org has none. */
  libraries: string[];
  licence: string;
  version: string;
  sha256: string;
  /** By Debian's name. */
  architecture: string;
  /** The libraries that it loads from the host, as each format names them. */
  depends: { deb: string[]; rpm: string[] };
}

const ARCHITECTURES: Readonly<Record<string, string>> = { 'Advanced Micro Devices X86-64': 'amd64', AArch64: 'arm64' };
const LIBRARIES: readonly (readonly [RegExp, string])[] = [
  [/^(?:lib(?:c|m|dl|rt|util|pthread)\.so\.\d|ld-linux-)/, 'libc6'],
  [/^libstdc\+\+\.so/, 'libstdc++6'],
  [/^libgcc_s\.so/, 'libgcc-s1'],
  [/^libatomic\.so/, 'libatomic1'],
];
const FIX = `give --node the bin/node of a Linux build of Node.js ${NODE_MAJOR} from nodejs.org`;

async function describeElf(file: string): Promise<string> {
  return (await execa('readelf', ['-W', '-h', '-d', '-V', file], { env: { LC_ALL: 'C' } })).stdout;
}

function neededBy(elf: string): string[] {
  return [...elf.matchAll(/\(NEEDED\).*\[(.*)\]/g)].map(([, library = '']) => library);
}

/** The libraries that a Node loads from its own installation, as conda-forge's does. */
export async function ownLibraries(node: string): Promise<string[]> {
  const binary = realpathSync(node);
  if (!readFileSync(binary).includes('$ORIGIN/../lib')) return [];
  const files = new Set([binary]);
  for (const file of files) {
    const beside = neededBy(await describeElf(file)).map((name) => join(dirname(binary), '../lib', name));
    for (const library of beside.filter((path) => existsSync(path))) files.add(library);
  }
  return [...files].slice(1);
}

export async function inspectRuntime(path: string, licence: string | undefined): Promise<Runtime> {
  if (!existsSync(path)) throw new Error(`there is no ${path}: ${FIX}`);
  const binary = realpathSync(path);
  const bytes = readFileSync(binary);
  if (bytes.toString('latin1', 0, 4) !== '\x7fELF') throw new Error(`${path} is not a Linux program: ${FIX}`);
  const libraries = await ownLibraries(binary);
  const elf = (await Promise.all([binary, ...libraries].map(describeElf))).join('\n');

  const machine = /^\s*Machine:\s*(.*)$/m.exec(elf)?.[1] ?? '';
  const architecture = ARCHITECTURES[machine];
  if (!architecture) throw new Error(`${path} is for ${machine}, and IMEX only for x86-64 and AArch64: ${FIX}`);

  const glibc = Math.max(...[...elf.matchAll(/Name: GLIBC_2\.(\d+)/g)].map(([, minor]) => Number(minor)), 0);
  const fromHost = neededBy(elf).filter((name) => !libraries.some((library) => basename(library) === name));
  const depends = fromHost.map((library) => {
    const from = LIBRARIES.find(([pattern]) => pattern.test(library))?.[1];
    if (!from) throw new Error(`${path} needs ${library}, which a host would lack: ${FIX}`);
    return from === 'libc6' ? `libc6 (>= 2.${glibc})` : from;
  });

  const code = libraries.find((library) => basename(library).startsWith('libnode.'));
  const version = versionIn(code ? readFileSync(code) : bytes);
  if (!version) throw new Error(`${path} does not look like Node.js: ${FIX}`);
  if (Number.parseInt(version, 10) !== NODE_MAJOR) throw new Error(`${path} is Node.js ${version}: ${FIX}`);

  const sha256 = createHash('sha256').update(bytes).digest('hex');
  return {
    binary,
    libraries,
    licence: findLicence(binary, licence),
    version,
    sha256,
    architecture,
    depends: {
      deb: [...new Set(depends)],
      rpm: [...new Set(fromHost.map((library) => `${library}()(64bit)`)), `libc.so.6(GLIBC_2.${glibc})(64bit)`],
    },
  };
}

/** Reads the name that Node's inspector gives itself. */
function versionIn(bytes: Buffer): string | undefined {
  const at = bytes.indexOf('node.js/v');
  return at < 0 ? undefined : /^node\.js\/v(\d+\.\d+\.\d+)/.exec(bytes.toString('latin1', at, at + 30))?.[1];
}

function findLicence(binary: string, given: string | undefined): string {
  const usual = ['LICENSE', 'share/doc/nodejs/LICENSE', 'share/doc/node/LICENSE'];
  const places = given ? [given] : usual.map((path) => join(dirname(binary), '..', path));
  const found = places.find((path) => existsSync(path));
  if (!found)
    throw new Error(`Node's licence is not at ${places.join(' or ')}: name its LICENSE file with --node-licence`);
  return found;
}
