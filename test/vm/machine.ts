import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import manifest from '../../package.json' with { type: 'json' };
import { buildPackages } from '../../scripts/package/packages.ts';
import { writeTree } from '../../scripts/package/tree.ts';
import { debianDisk, folderDisk } from '../../sim/guest/disks.ts';
import { bootGuest, type Guest } from '../../sim/guest/guest.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { installImex } from '../../sim/imex/install.ts';
import type { Steering } from '../../sim/imex/records.ts';
import { shippedRuntime } from '../../sim/node.ts';

export const UNIT = 'compute-domain-daemon';
export const SETTINGS = '/etc/default/compute-domain-daemon';
export const HOME = '/usr/lib/compute-domain-daemon';
/** The packages and the simulated IMEX, on the guest and in its containers. */
export const KIT = '/opt/kit';
/** What the .tar.gz holds. Its Node is the only one in the guest. */
export const UNPACKED = `${KIT}/${UNIT}`;

const PROJECT = fileURLToPath(new URL('../..', import.meta.url));
/** The commit of version 0.2.0. */
const RELEASE = '5d5691a';
const PACKAGES = ['dbus', 'systemd-container', 'munge', 'slurmd', 'slurmctld', 'slurm-client'];
const IMEX_CONFIG =
  'DAEMONIZE=1\nLOG_LEVEL=2\nSERVER_PORT=50000\nIMEX_NODE_CONFIG_FILE=/etc/nvidia-imex/nodes_config.cfg\nIMEX_CMD_ENABLED=1\nIMEX_CMD_PORT=50005';
const SIMULATION =
  'SIM_IMEX_DIR=/run/imex\nSIM_IMEX_HOSTS=10.88.0.0/24\nSIM_IMEX_RECOVERY_FILE=/var/run/nvidia-imex/persist.dat';
/** Node takes many seconds to start under emulation, and Perl does not. */
const ASK_SUPERVISOR = `perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new("/run/${UNIT}/socket") or die $!;
  print $s "GET /status HTTP/1.0\\r\\n\\r\\n"; undef $/; print +(split /\\r\\n\\r\\n/, <$s>, 2)[1] || die'`;
const DESCRIBE = `journalctl --no-pager -n 80
for tray in $(machinectl list --no-legend | cut -d ' ' -f 1); do echo "== $tray"; journalctl -M "$tray" --no-pager -n 50; done
if systemctl -q is-active slurmctld; then sinfo -N -o '%N %T %E'; squeue -t all; fi`;

/** The guest, or a container in it. */
export type Shell = Pick<Guest, 'attempt' | 'run' | 'until'>;

export const quote = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

async function kitDisk() {
  const kit = temporaryFolder('kit');
  const shipped = await shippedRuntime();
  writeTree(join(kit, UNIT), PROJECT, shipped);
  mkdirSync(join(kit, 'imex'));
  installImex(join(kit, 'imex'));
  const imex = join(kit, 'imex/nvidia-imex');
  writeFileSync(imex, readFileSync(imex, 'utf8').replace(/^#!.*/, `#!${UNPACKED}/runtime/node`));

  // Unpacking Node takes a minute under emulation, so the packages carry a script that leads to the kit's.
  const out = temporaryFolder('packages');
  writeFileSync(join(out, 'node'), `#!/bin/sh\nexec ${UNPACKED}/runtime/node "$@"\n`);
  const runtime = { ...shipped, binary: join(out, 'node'), libraries: [] };
  const options = { runtime, version: manifest.version, revision: 1, maintainer: 'Test', formats: ['deb'], out };
  copyFileSync((await buildPackages(options)).deb, join(kit, 'package.deb'));
  const releaseOptions = { ...options, version: '0.2.0', runtime: { ...runtime, depends: [] } };
  copyFileSync((await packRelease(releaseOptions)).deb, join(kit, 'released.deb'));
  return folderDisk(kit);
}

/** Builds and packs the last release with its own scripts, from this repository's history. */
async function packRelease(options) {
  const folder = temporaryFolder('release');
  await execa('git', ['archive', RELEASE], { cwd: PROJECT, buffer: false }).pipe('tar', ['-x', '-C', folder]);
  symlinkSync(join(PROJECT, 'node_modules'), join(folder, 'node_modules'));
  await execa(process.execPath, ['--import', 'tsx', 'scripts/build.ts'], { cwd: folder });
  return (await import(join(folder, 'scripts/package/packages.ts'))).buildPackages(options);
}

/** A Debian guest with no Node and no network device. /dev/vdc is an untouched copy of its root, for containers. */
export async function bootHead() {
  const [disk, kit] = await Promise.all([debianDisk({ packages: PACKAGES }), kitDisk()]);
  const drives = [kit, disk.root];
  const guest = await bootGuest({ disk, name: 'cpu-1', memoryMb: 3072, drives, describeScript: DESCRIBE });
  await guest.run(`mkdir ${KIT}; mount -o ro /dev/vdb ${KIT}; ! command -v node nodejs || exit 1`);
  return guest;
}

/** What NVIDIA's package and ours leave on a node, and what a test asks of it. */
export function nvlinkNode(shell: Shell) {
  const events = async (event: string) =>
    (await shell.attempt(`grep '"event":"${event}"' /run/imex/journal.jsonl`)).output.match(/.+/g) ?? [];
  return {
    ...shell,
    events,
    /** `released.deb` is the package of 0.2.0. */
    install: (deb = 'package.deb') =>
      shell.run(`
        mkdir -p /run/imex /etc/nvidia-imex
        echo {} >/run/imex/steering.json
        : >/run/imex/journal.jsonl
        ln -sf ${KIT}/imex/nvidia-imex ${KIT}/imex/nvidia-imex-ctl /usr/bin/
        echo '${IMEX_CONFIG}' >/etc/nvidia-imex/config.cfg
        dpkg -i ${KIT}/${deb}
        echo '${SIMULATION}' >>${SETTINGS}`),
    show: (property: string, unit = UNIT) => shell.run(`systemctl show --value -p ${property} ${unit}`),
    steer: (steering: Steering) => shell.run(`echo '${JSON.stringify(steering)}' >/run/imex/steering.json`),
    /** Those of this very node, one a line: the guest sees its containers' too. */
    imexPids: async () => (await shell.attempt("pgrep --ns 1 --nslist pid -f 'bin/nvidia-ime[x] -c'")).output,
    supervisorPid: () => shell.run(`cut -d ' ' -f 1 /run/${UNIT}/supervisor`),
    view: async () => JSON.parse(await shell.until(ASK_SUPERVISOR)),
    /** Waits for a supervisor other than this one that finds IMEX ready, and returns its view. */
    async untilSupervisorAfter(pid: string) {
      await shell.until(`[ "$(cut -d ' ' -f 1 /run/${UNIT}/supervisor)" -ne ${pid} ]; ${UNIT} check`);
      return JSON.parse(await shell.until(ASK_SUPERVISOR));
    },
  };
}
