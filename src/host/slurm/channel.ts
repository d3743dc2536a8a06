import { existsSync, readdirSync } from 'node:fs';
import { show } from './controller.ts';
import { onHost } from './settings.ts';

const CHANNELS = onHost('/dev/nvidia-caps-imex-channels');

/** Says so if the job will have no IMEX channel. Slurm's plugin makes one later, where only the job can see it. */
export async function missingChannel(): Promise<string | undefined> {
  if (existsSync(CHANNELS) && readdirSync(CHANNELS).some((name) => /^channel\d+$/.test(name))) return undefined;
  const config = await show('config').catch(() => '');
  if (/^SwitchType\s*=\s*(?:switch\/)?nvidia_imex\s*$/m.test(config)) return undefined;
  return `there is no IMEX channel in ${CHANNELS}, so CUDA will refuse to share memory between nodes: set SwitchType=switch/nvidia_imex in slurm.conf, or load the nvidia module with NVreg_CreateImexChannel0=1`;
}
