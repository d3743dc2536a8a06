import { chmodSync, copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { temporaryFolder } from '../host/reaper.ts';

const beside = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

export const CONFIG_TEMPLATE = readFileSync(beside('imexd.cfg.tmpl'), 'utf8');

/** Puts the simulated `nvidia-imex` and `nvidia-imex-ctl` into a folder. They need `node` and `bash` on PATH. */
export function installImex(bin: string): void {
  const imex = join(bin, 'nvidia-imex');
  // One plain file starts in a fraction of the time that TypeScript sources take.
  buildSync({
    entryPoints: [beside('program/main.ts')],
    outfile: imex,
    bundle: true,
    platform: 'node',
    format: 'cjs',
    banner: { js: '#!/usr/bin/env node' },
  });
  copyFileSync(beside('nvidia-imex-ctl'), `${imex}-ctl`);
  for (const file of [imex, `${imex}-ctl`]) chmodSync(file, 0o755);
}

let shared: { bin: string } | undefined;

/** One installation for all the simulated IMEXes of this process. */
export function sharedInstallation(): { bin: string } {
  if (!shared) {
    const folder = temporaryFolder('imex');
    writeFileSync(join(folder, 'package.json'), '{"type":"commonjs"}');
    shared = { bin: join(folder, 'bin') };
    installImex(shared.bin);
  }
  return shared;
}
