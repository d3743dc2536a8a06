// Finds the programs that a suite needs besides the control plane's, and fetches those that are missing.
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { execa } from 'execa';

export const CACHE = resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'compute-domain-daemon');

export interface Wanted {
  /** Tells two versions of one program apart in the cache. */
  variant?: string;
  suits?: (file: string) => boolean;
  /** Fills a scratch folder, and returns the program's path in it. */
  fetchInto: (scratch: string) => Promise<string>;
  /** What to do if that fails. */
  advice: string;
}

/** From PATH or the cache. Failing that, it is fetched into the cache. */
export async function findProgram(name: string, wanted: Wanted): Promise<string> {
  const { variant = '', suits = () => true, fetchInto, advice } = wanted;
  const cached = join(CACHE, `${name}${variant}-${process.arch}`);
  const onPath = (process.env.PATH ?? '').split(':').map((folder) => resolve(folder, name));
  const found = [...onPath, cached].find((file) => existsSync(file) && suits(file));
  if (found) return found;
  mkdirSync(CACHE, { recursive: true });
  const scratch = mkdtempSync(`${cached}.partial-`);
  try {
    copyFileSync(await fetchInto(scratch), join(scratch, 'program'));
    renameSync(join(scratch, 'program'), cached);
    return cached;
  } catch (error) {
    throw new Error(`Found no ${name} and could not fetch one: ${advice}`, { cause: error });
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** A `fetchInto` for a program that needs no other file of its package. */
export function fromCondaForge(spec: string, program: string, flags: string[] = []): Wanted['fetchInto'] {
  return async (scratch) => {
    const create = ['create', '--yes', '--quiet', '--override-channels', '--channel', 'conda-forge'];
    await execa('micromamba', [...create, ...flags, '--prefix', join(scratch, 'prefix'), spec]);
    return join(scratch, 'prefix/bin', program);
  };
}
