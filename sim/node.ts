// The Node that the image and the packages carry, for the tests that must run on that very major.
import { cpSync, existsSync, mkdirSync, mkdtempSync, realpathSync, renameSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inspectRuntime, NODE_MAJOR, ownLibraries, type Runtime } from '../scripts/package/runtime.ts';
import { CACHE, fromCondaForge } from './programs.ts';

/** The running Node if it has the shipped major, and otherwise conda-forge's, which is installed into the cache. */
export async function shippedNode(): Promise<string> {
  if (Number.parseInt(process.versions.node, 10) === NODE_MAJOR) return process.execPath;
  const home = join(CACHE, `node-${NODE_MAJOR}-${process.arch}`);
  if (!existsSync(home)) {
    mkdirSync(CACHE, { recursive: true });
    const scratch = mkdtempSync(`${home}.partial-`);
    try {
      // Its OpenSSL then reads /etc/ssl. Under another user, it could not start with its config in this user's cache.
      await fromCondaForge(`nodejs=${NODE_MAJOR}`, 'node', ['--relocate-prefix', '/etc'])(scratch);
      if (!existsSync(home)) renameSync(join(scratch, 'prefix'), home);
    } catch (cause) {
      throw new Error(`This needs Node ${NODE_MAJOR}: run it under that Node, or put micromamba on PATH`, { cause });
    } finally {
      rmSync(scratch, { recursive: true, force: true });
    }
  }
  return join(home, 'bin/node');
}

/** For packages that only a test installs. conda-forge installs no licence beside Node, so ours stands in. */
export async function shippedRuntime(): Promise<Runtime> {
  return inspectRuntime(await shippedNode(), fileURLToPath(new URL('../LICENSE', import.meta.url)));
}

/** Copies a Node to `PREFIX/bin/node`, and its own libraries to `PREFIX/lib`, where it looks for them. */
export async function copyNode(prefix: string, node = process.execPath): Promise<string> {
  const copy = join(prefix, 'bin/node');
  cpSync(realpathSync(node), copy);
  await copyLibraries(prefix, node);
  return copy;
}

export async function copyLibraries(prefix: string, node: string): Promise<void> {
  for (const library of await ownLibraries(node)) {
    cpSync(realpathSync(library), join(prefix, 'lib', basename(library)));
  }
}
