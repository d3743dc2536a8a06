import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import manifest from '../../package.json' with { type: 'json' };
import { buildPackages } from '../../scripts/package/packages.ts';
import { inspectRuntime } from '../../scripts/package/runtime.ts';
import { debianDisk, folderDisk } from '../../sim/guest/disks.ts';
import { bootGuest, type Guest } from '../../sim/guest/guest.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { installImex } from '../../sim/imex/install.ts';
import type { Steering } from '../../sim/imex/records.ts';

export const UNIT = 'compute-domain-daemon';
export const SETTINGS = '/etc/default/compute-domain-daemon';
export const HOME = '/usr/lib/compute-domain-daemon';
/** The packages and the simulated IMEX, on the guest and in its containers. */
export const KIT = '/opt/kit';
export const LATER_VERSION = '99.0.0';
export const WAIT = `${UNIT} check --wait 10m`;

const PACKAGES = ['dbus', 'systemd-container', 'munge', 'slurmd', 'slurmctld', 'slurm-client'];
const IMEX_CONFIG =
  'DAEMONIZE=1\nLOG_LEVEL=2\nSERVER_PORT=50000\nIMEX_NODE_CONFIG_FILE=/etc/nvidia-imex/nodes_config.cfg\nIMEX_CMD_ENABLED=1\nIMEX_CMD_PORT=50005';
const SIMULATION =
  'SIM_IMEX_DIR=/run/imex\nSIM_IMEX_HOSTS=10.88.0.0/24\nSIM_IMEX_RECOVERY_FILE=/var/run/nvidia-imex/persist.dat';
const DESCRIBE = `journalctl --no-pager -n 50
for tray in $(machinectl list --no-legend | cut -d ' ' -f 1); do echo "== $tray"; journalctl -M "$tray" --no-pager -n 50; done
if systemctl -q is-active slurmctld; then sinfo -N -o '%N %T %E'; squeue -t all; fi`;

/** The guest, or a container in it. */
export type Shell = Pick<Guest, 'attempt' | 'run' | 'until'>;

export const quote = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

async function kitDisk() {
  const kit = temporaryFolder('kit');
  const runtime = await inspectRuntime(process.execPath, undefined);
  const built = await buildPackages({
    runtime,
    version: manifest.version,
    maintainer: 'Test',
    out: temporaryFolder('out'),
  });
  copyFileSync(built.deb, join(kit, 'package.deb'));
  copyFileSync(built.archive, join(kit, 'package.tar.gz'));
  // The simulated IMEX needs a Node, which the product must not find.
  mkdirSync(join(kit, 'imex'));
  installImex(join(kit, 'imex'));
  copyFileSync(process.execPath, join(kit, 'imex/interpreter'));
  const imex = join(kit, 'imex/nvidia-imex');
  writeFileSync(imex, readFileSync(imex, 'utf8').replace(/^#!.*/, `#!${KIT}/imex/interpreter`));
  // A later version, of which the running supervisor can tell that it is one.
  await laterPackage(built.deb, join(kit, 'later.deb'));
  return folderDisk(kit);
}

async function laterPackage(deb: string, later: string) {
  const root = join(temporaryFolder('later'), 'root');
  await execa('dpkg-deb', ['--raw-extract', deb, root]);
  const replace = (path: string, from: string, to: string) =>
    writeFileSync(path, readFileSync(path, 'utf8').replaceAll(from, to));
  replace(join(root, 'DEBIAN/control'), `Version: ${manifest.version}`, `Version: ${LATER_VERSION}`);
  const dist = join(root, HOME, 'dist');
  for (const file of readdirSync(dist)) {
    // V8 would take the code from a cache of the earlier source.
    if (file.endsWith('cache')) rmSync(join(dist, file), { recursive: true });
    if (file.endsWith('js')) replace(join(dist, file), `"${manifest.version}"`, `"${LATER_VERSION}"`);
  }
  await execa('dpkg-deb', ['-Znone', '--build', root, later]);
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
    install: () =>
      shell.run(`
        mkdir -p /run/imex /etc/nvidia-imex
        echo {} >/run/imex/steering.json
        touch /run/imex/journal.jsonl
        ln -s ${KIT}/imex/nvidia-imex ${KIT}/imex/nvidia-imex-ctl /usr/bin/
        echo '${IMEX_CONFIG}' >/etc/nvidia-imex/config.cfg
        dpkg -i ${KIT}/package.deb
        echo '${SIMULATION}' >>${SETTINGS}`),
    show: (property: string, unit = UNIT) => shell.run(`systemctl show --value -p ${property} ${unit}`),
    steer: (steering: Steering) => shell.run(`echo '${JSON.stringify(steering)}' >/run/imex/steering.json`),
    /** Those of this very node, one a line: the guest sees its containers' too. */
    imexPids: async () => (await shell.attempt("pgrep --ns 1 --nslist pid -f 'bin/nvidia-ime[x] -c'")).output,
    supervisorPid: () => shell.run(`cut -d ' ' -f 1 /run/${UNIT}/supervisor`),
    /** Waits for a supervisor other than this one that finds IMEX ready, and returns its view. */
    async untilSupervisorAfter(pid: string) {
      await shell.until(`[ "$(cut -d ' ' -f 1 /run/${UNIT}/supervisor)" -ne ${pid} ]; ${UNIT} check`);
      const ask = `http.get({ socketPath: '/run/${UNIT}/socket', path: '/status' }, (reply) => reply.pipe(process.stdout))`;
      return JSON.parse(await shell.until(`${KIT}/imex/interpreter -e "${ask}"`));
    },
  };
}
