import { fileURLToPath } from 'node:url';
import { execa, execaSync } from 'execa';
import { temporaryFolder } from '../../sim/host/reaper.ts';

/** 0.2.0. */
const COMMIT = '5d5691a';
const cwd = fileURLToPath(new URL('../..', import.meta.url));

/** A reason to skip, or false. */
export const lacksLastRelease =
  execaSync('git', ['cat-file', '-e', COMMIT], { cwd, reject: false }).failed &&
  `this checkout lacks commit ${COMMIT}: run git fetch --unshallow`;

/** Resolves to a folder with the last release's files. */
export async function unpackLastRelease() {
  const folder = temporaryFolder('release');
  await execa('git', ['archive', COMMIT], { cwd, buffer: false }).pipe('tar', ['-x', '-C', folder]);
  return folder;
}
