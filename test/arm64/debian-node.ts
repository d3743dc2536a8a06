// Debian's arm64 Node under qemu-user. Both are only unpacked, so the machine's packages and binary formats stay.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { reapFolder } from '../../sim/host/reaper.ts';
import { CACHE, findProgram } from '../../sim/programs.ts';

/** The first release whose Node is 20.19 or later. */
const RELEASE = 'trixie';

const findQemu = () =>
  findProgram('qemu-aarch64-static', {
    advice: 'put it on PATH, or on Debian run `apt-get update`',
    async fetchInto(cwd) {
      // From Debian 13 on, qemu-user is the static one.
      await execa('apt-get', ['download', 'qemu-user', 'qemu-user-static'], { cwd });
      for (const file of readdirSync(cwd)) await execa('dpkg-deb', ['--extract', file, 'root'], { cwd });
      return join(cwd, 'root/usr/bin/qemu-aarch64-static');
    },
  });

async function unpackNode(): Promise<string> {
  const root = join(CACHE, `debian-${RELEASE}-node-arm64`);
  if (existsSync(root)) return root;
  mkdirSync(CACHE, { recursive: true });
  const staged = reapFolder(mkdtempSync(`${root}.partial-`));
  const options = ['--variant=extract', '--architectures=arm64', '--include=nodejs', '--skip=check/qemu'];
  await execa('mmdebstrap', [...options, RELEASE, staged]).catch((cause) => {
    throw new Error("Could not unpack Debian's arm64 Node: run 'apt-get install mmdebstrap'", { cause });
  });
  renameSync(staged, root);
  return root;
}

/** Writes a script that stands in for `node`. */
export async function writeArm64Node(file: string): Promise<void> {
  const [qemu, root] = [await findQemu(), await unpackNode()];
  const word = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;
  const command = [qemu, '-L', root, join(root, 'usr/bin/node')].map(word).join(' ');
  writeFileSync(file, `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
}
