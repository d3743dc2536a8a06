import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { execa } from 'execa';
import { temporaryFolder } from '../../../sim/host/reaper.ts';

/** The text of each file by its path under the archive's one folder, as the system's tar reads it. */
export async function unpack(archive: Buffer) {
  const cwd = temporaryFolder('dump');
  await execa('tar', ['--extract', '--gzip', '--strip-components=1'], { cwd, input: archive });
  const files = readdirSync(cwd, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(paths.map((path) => [relative(cwd, path), readFileSync(path, 'utf8')]));
}
