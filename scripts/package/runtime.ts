import { createHash } from 'node:crypto';
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';

/** The Node binary that a package carries. It may be another architecture's, so it is read and never run. */
export interface Runtime {
  binary: string;
  licence: string;
  version: string;
  sha256: string;
  /** By Debian's name. */
  architecture: string;
  /** The Debian packages of the libraries that it loads. */
  depends: string[];
}

const ARCHITECTURES: Readonly<Record<string, string>> = { 'Advanced Micro Devices X86-64': 'amd64', AArch64: 'arm64' };
const LIBRARIES: readonly (readonly [RegExp, string])[] = [
  [/^(?:lib(?:c|m|dl|rt|util|pthread)\.so\.\d|ld-linux-)/, 'libc6'],
  [/^libstdc\+\+\.so/, 'libstdc++6'],
  [/^libgcc_s\.so/, 'libgcc-s1'],
  [/^libatomic\.so/, 'libatomic1'],
];
const FIX = 'give --node the bin/node of a Linux build from nodejs.org';

export async function inspectRuntime(path: string, licence: string | undefined): Promise<Runtime> {
  if (!existsSync(path)) throw new Error(`there is no ${path}: ${FIX}`);
  const binary = realpathSync(path);
  const bytes = readFileSync(binary);
  if (bytes.toString('latin1', 0, 4) !== '\x7fELF') throw new Error(`${path} is not a Linux program: ${FIX}`);
  const { stdout: elf } = await execa('readelf', ['-W', '-h', '-d', '-V', binary], { env: { LC_ALL: 'C' } });

  const machine = /^\s*Machine:\s*(.*)$/m.exec(elf)?.[1] ?? '';
  const architecture = ARCHITECTURES[machine];
  if (!architecture) throw new Error(`${path} is for ${machine}, and IMEX only for x86-64 and AArch64: ${FIX}`);

  const glibc = Math.max(...[...elf.matchAll(/Name: GLIBC_2\.(\d+)/g)].map(([, minor]) => Number(minor)), 0);
  const depends = [...elf.matchAll(/\(NEEDED\).*\[(.*)\]/g)].map(([, library = '']) => {
    const from = LIBRARIES.find(([pattern]) => pattern.test(library))?.[1];
    if (!from) throw new Error(`${path} needs ${library}, which a host would lack: ${FIX}`);
    return from === 'libc6' ? `libc6 (>= 2.${glibc})` : from;
  });

  // The name that its inspector gives itself.
  const named = bytes.indexOf('node.js/v');
  const version =
    named < 0 ? undefined : /^node\.js\/v(\d+\.\d+\.\d+)/.exec(bytes.toString('latin1', named, named + 30))?.[1];
  if (!version) throw new Error(`${path} does not look like Node.js: ${FIX}`);
  if (version.localeCompare('20.19.0', 'en', { numeric: true }) < 0) {
    throw new Error(`${path} is Node.js ${version}: give --node one that is 20.19 or later`);
  }

  const sha256 = createHash('sha256').update(bytes).digest('hex');
  return {
    binary,
    licence: findLicence(binary, licence),
    version,
    sha256,
    architecture,
    depends: [...new Set(depends)],
  };
}

function findLicence(binary: string, given: string | undefined): string {
  const usual = ['LICENSE', 'share/doc/nodejs/LICENSE', 'share/doc/node/LICENSE'];
  const places = given ? [given] : usual.map((path) => join(dirname(binary), '..', path));
  const found = places.find((path) => existsSync(path));
  if (!found)
    throw new Error(`Node's licence is not at ${places.join(' or ')}: name its LICENSE file with --node-licence`);
  return found;
}
