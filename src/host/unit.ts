// What our commands ask of systemd, and how our unit comes to answer to the name of NVIDIA's.
import { existsSync } from 'node:fs';
import { replaceFile } from '../imex/replace-file.ts';
import { onHost } from '../settings/host.ts';
import { runProgram } from './programs.ts';

export const UNIT = 'compute-domain-daemon.service';
export const NVIDIA_UNIT = 'nvidia-imex.service';
/** systemd ends a stop long before. */
const DEADLINE_MS = 300_000;

/** Under /run, so that none of the site's files changes, and a reboot undoes it. The name sorts after a site's drop-ins. */
const dropInOf = (unit: string): string => onHost(`/run/systemd/system/${unit}.d/zz-compute-domain-daemon.conf`);

// An Alias= would be shorter. But when the name of a loaded unit becomes an alias, systemd mixes up the states of the
// two, which can crash it. And `systemctl disable nvidia-imex` would then disable our unit.
const NVIDIA_DROP_IN = `# Written by ${UNIT}. This unit now runs nothing, and stands for that one.
[Unit]
Description=nvidia-imex, run by ${UNIT}
Requires=${UNIT}
After=${UNIT}
PropagatesReloadTo=${UNIT}
StartLimitIntervalSec=0

[Service]
Type=oneshot
RemainAfterExit=yes
Restart=no
PIDFile=
ExecStartPre=
ExecStart=
ExecStart=/bin/true
ExecStartPost=
ExecReload=
ExecReload=/bin/true
ExecStop=
ExecStopPost=
`;

const OWN_DROP_IN = `# Written by this unit. It starts, stops and restarts with ${NVIDIA_UNIT}.
[Unit]
Wants=${NVIDIA_UNIT}
PartOf=${NVIDIA_UNIT}

[Service]
# For an end that nobody asked for. With BindsTo=, the other unit's stop would cancel this one's Restart=.
ExecStopPost=-/bin/sh -c '! systemctl -q is-active ${NVIDIA_UNIT} || systemctl stop --job-mode=ignore-dependencies ${NVIDIA_UNIT}'
`;

const systemctl = (...args: string[]): ReturnType<typeof runProgram> => runProgram('systemctl', args, DEADLINE_MS);

export async function isUnitEnabled(): Promise<boolean> {
  return !(await systemctl('is-enabled', UNIT)).failure;
}

export async function isUnitActive(): Promise<boolean> {
  return !(await systemctl('is-active', UNIT)).failure;
}

export function answersToNvidiasName(): boolean {
  return existsSync(dropInOf(NVIDIA_UNIT));
}

/** Ends the IMEX of NVIDIA's unit, and makes that unit stand for ours until the next boot. Ours must be up or starting. */
export async function takeNvidiasName(): Promise<void> {
  if (answersToNvidiasName()) return;
  // A site's copy of the unit of 0.2.0 conflicts with NVIDIA's, so starting that one would end IMEX.
  const { stdout: conflicts } = await systemctl('show', '--property=Conflicts', UNIT);
  if (conflicts.includes(NVIDIA_UNIT)) return;
  replaceFile(dropInOf(UNIT), OWN_DROP_IN);
  replaceFile(dropInOf(NVIDIA_UNIT), NVIDIA_DROP_IN);
  await systemctl('daemon-reload');
  // At boot its start may only be queued. That job is left alone, so that units which require it still start.
  const { stdout: state } = await systemctl('is-active', NVIDIA_UNIT);
  if (state !== 'inactive') await systemctl('stop', '--job-mode=ignore-dependencies', NVIDIA_UNIT);
  await systemctl('start', '--no-block', NVIDIA_UNIT);
}
