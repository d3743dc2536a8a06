import { createHash } from 'node:crypto';
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, realpathSync, renameSync } from 'node:fs';
import { rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { reapFolder, temporaryFolder } from '../host/reaper.ts';

export interface Recipe {
  /** Of Debian 13, beside systemd and a kernel. */
  packages: string[];
  /** Text by absolute path. */
  files?: Record<string, string>;
}

export interface DebianDisk {
  kernel: string;
  initrd: string;
  root: string;
}

const SUITE = 'trixie';
const BASE_PACKAGES = ['systemd-sysv', 'udev', 'kmod', 'linux-image-cloud-amd64', 'iproute2', 'procps'];
/** The image is sparse, so free room costs nothing. */
const ROOT_SIZE = '6G';
const TOOLS = { mmdebstrap: 'mmdebstrap', mke2fs: 'e2fsprogs', 'qemu-system-x86_64': 'qemu-system-x86' };

/** Each line on the port is a script in base64. The answer is its exit code and its output. */
const TEST_SHELL = `until [ -e /dev/virtio-ports/shell ]; do sleep 1; done
exec <>/dev/virtio-ports/shell >&0
echo 0
while head -n 1 | base64 -d >/run/script; do
  rm -f /run/output
  sh -e /run/script >/run/output 2>&1 </dev/null
  echo "$? $(base64 -w0 /run/output)"
done
`;

const BASE_FILES = {
  '/etc/hosts': '127.0.0.1\tlocalhost\n',
  '/etc/hostname': '',
  '/etc/resolv.conf': '',
  '/etc/test-shell': TEST_SHELL,
  '/etc/systemd/system/test-shell.service':
    '[Unit]\nConditionVirtualization=!container\n[Service]\nExecStart=/bin/sh /etc/test-shell\n',
};

async function requireTools(): Promise<void> {
  if (process.getuid?.() !== 0 || process.arch !== 'x64') throw new Error('A guest needs root on an x86-64 machine');
  for (const [tool, from] of Object.entries(TOOLS)) {
    const { failed } = await execa('sh', ['-c', `command -v ${tool}`], { reject: false });
    if (failed) throw new Error(`${tool} is not on PATH: install it, for example with 'apt-get install ${from}'`);
  }
}

/** Made once for each recipe, from DEBIAN_MIRROR if that is set, and kept in the cache. */
export async function debianDisk(recipe: Recipe): Promise<DebianDisk> {
  await requireTools();
  const packages = [...BASE_PACKAGES, ...recipe.packages];
  const files = { ...BASE_FILES, ...recipe.files };
  const digest = createHash('sha256')
    .update(JSON.stringify([SUITE, packages, files]))
    .digest('hex');
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'compute-domain-daemon');
  const folder = join(cache, `guest-${digest.slice(0, 12)}`);
  if (!existsSync(folder)) {
    console.log(`Making a Debian guest in ${folder}. This takes several minutes, once.`);
    mkdirSync(cache, { recursive: true });
    const draft = reapFolder(mkdtempSync(`${folder}.draft-`));
    await installDebian(draft, packages, files);
    renameSync(draft, folder);
  }
  return { kernel: join(folder, 'kernel'), initrd: join(folder, 'initrd'), root: join(folder, 'root.img') };
}

async function installDebian(folder: string, packages: string[], files: Record<string, string>): Promise<void> {
  const root = join(temporaryFolder('debian'), 'root');
  const mirror = process.env.DEBIAN_MIRROR ? [process.env.DEBIAN_MIRROR] : [];
  // In a mount namespace of its own, so that no mount is left in a folder that is about to be removed.
  const options = ['--variant=apt', `--include=${packages.join()}`];
  await execa('unshare', ['--mount', 'mmdebstrap', ...options, SUITE, root, ...mirror]);
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    // It may be a link that leads out of the guest.
    rmSync(join(root, path), { force: true });
    writeFileSync(join(root, path), text);
  }
  symlinkSync('../test-shell.service', join(root, 'etc/systemd/system/multi-user.target.wants/test-shell.service'));
  copyFileSync(realpathSync(join(root, 'vmlinuz')), join(folder, 'kernel'));
  copyFileSync(realpathSync(join(root, 'initrd.img')), join(folder, 'initrd'));
  await execa('mke2fs', ['-q', '-t', 'ext4', '-d', root, join(folder, 'root.img'), ROOT_SIZE]);
}

/** An ext4 image with the folder's content. It is removed when this process ends. */
export async function folderDisk(folder: string, size = '2G'): Promise<string> {
  const image = join(temporaryFolder('disk'), 'disk.img');
  await execa('mke2fs', ['-q', '-t', 'ext4', '-d', folder, image, size]);
  return image;
}
