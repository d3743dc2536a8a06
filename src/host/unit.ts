// What our commands ask of systemd about the unit, and about NVIDIA's.
import { lstatSync, mkdirSync, symlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import { execa } from 'execa';
import { onHost } from '../settings/host.ts';

export const UNIT = 'compute-domain-daemon.service';
export const NVIDIA_UNIT = 'nvidia-imex.service';
/** Under /run, so that it does not enable the unit, and a reboot undoes it. */
const RUNTIME_ALIAS = onHost(`/run/systemd/system/${NVIDIA_UNIT}`);
/** systemd ends a stop long before. */
const DEADLINE_MS = 300_000;

async function systemctl(...args: string[]): Promise<{ failed: boolean; stdout: string }> {
  const { failed, stdout = '' } = await execa('systemctl', args, { reject: false, timeout: DEADLINE_MS });
  return { failed, stdout };
}

/** Empty where systemd does not answer. */
export async function unitProperty(unit: string, property: string): Promise<string> {
  const { failed, stdout } = await systemctl('show', '--value', `--property=${property}`, unit);
  return failed ? '' : stdout;
}

/** Whether the site has enabled the unit. Our own alias under /run does not count. */
export async function isUnitEnabled(): Promise<boolean> {
  const { failed, stdout } = await systemctl('is-enabled', UNIT);
  return !failed && stdout !== 'enabled-runtime';
}

/**
 * Stops NVIDIA's unit, and makes ours answer to its name, which otherwise only `systemctl enable` does. Our unit must
 * be stopped: when a name becomes an alias, systemd gives the state of one of the two units to both.
 */
export async function takeOverFromNvidia(): Promise<void> {
  await systemctl('stop', NVIDIA_UNIT);
  if ((await unitProperty(NVIDIA_UNIT, 'Id')) !== NVIDIA_UNIT) return;
  const ours = await unitProperty(UNIT, 'FragmentPath');
  if (!ours || lstatSync(RUNTIME_ALIAS, { throwIfNoEntry: false })) return;
  mkdirSync(dirname(RUNTIME_ALIAS), { recursive: true });
  symlinkSync(ours, RUNTIME_ALIAS);
  await systemctl('daemon-reload');
}
