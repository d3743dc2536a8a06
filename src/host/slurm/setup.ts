// The part of `check-setup` that is about Slurm.
import { existsSync, readdirSync } from 'node:fs';
import { hostname } from 'node:os';
import { onHost } from '../../settings/host.ts';
import { formatDuration } from '../../text/duration.ts';
import { messageOf } from '../../text/printable.ts';
import { deadlinesFor } from '../core/formation.ts';
import type { Variables } from '../settings-file.ts';
import { notListed, readRackFile } from './find-nodes.ts';
import { run } from '../programs.ts';
import { prologSettings } from './settings.ts';

/** The package runs this check when it is installed, and slurmctld may be down then. */
const DEADLINE_MS = 5000;
const CHANNELS = onHost('/dev/nvidia-caps-imex-channels');

/** Each problem comes with its fix. A node whose Slurm has no prolog has only those of its settings. */
export async function slurmProblems(variables: Variables): Promise<string[]> {
  const { problems, rackFile, waitMs } = prologSettings(variables);
  const rack = await readRackFile(rackFile).catch((error: unknown) => void problems.push(messageOf(error)));

  const { stdout, isMissing, failure } = await run('scontrol', ['show', 'config'], DEADLINE_MS);
  if (isMissing && failure && existsSync(onHost('/etc/slurm'))) problems.push(failure);
  const config = new Map(stdout.split('\n').map(keyAndValue));
  const prologs = [...config].filter(([key, value]) => /^Prolog(?:\[\d+\])?$/.test(key) && value !== '(null)');
  if (prologs.length === 0) return problems;

  const flags = (config.get('PrologFlags') ?? '').split(',');
  if (!flags.includes('Alloc') || !flags.includes('DeferBatch')) {
    problems.push(
      "a job could start before all its nodes have run the prolog: add Alloc,DeferBatch to slurm.conf's PrologFlags",
    );
  }
  if (flags.includes('NoHold')) {
    problems.push("a job could start before its mesh is whole: take NoHold out of slurm.conf's PrologFlags");
  }
  const longestMs = deadlinesFor(waitMs).last;
  const timeout = Number.parseInt(config.get('PrologTimeout') ?? config.get('PrologEpilogTimeout') ?? '');
  if (timeout > 0 && timeout * 1000 <= longestMs) {
    problems.push(
      `Slurm drains a node whose prolog takes ${timeout} s, and ours may need ${formatDuration(longestMs)}: raise PrologEpilogTimeout, or lower PROLOG_WAIT`,
    );
  }
  const hasChannel = existsSync(CHANNELS) && readdirSync(CHANNELS).some((name) => name.startsWith('channel'));
  if (!hasChannel && !config.get('SwitchType')?.endsWith('nvidia_imex')) {
    problems.push(
      'jobs get no IMEX channel, so CUDA will not share memory between nodes: set SwitchType=switch/nvidia_imex in slurm.conf, or load the nvidia module with NVreg_CreateImexChannel0=1',
    );
  }
  if (rack) {
    // A node's name in Slurm need not be its host name.
    const [host = ''] = hostname().split('.');
    const [name] = (await run('scontrol', ['show', 'aliases', host], DEADLINE_MS)).stdout.match(/\S+/) ?? [];
    if (name && !rack.has(name.toLowerCase())) problems.push(notListed(rackFile, name));
  }
  return problems;
}

function keyAndValue(line: string): [string, string] {
  const [key = '', ...value] = line.split('=');
  return [key.trim(), value.join('=').trim()];
}
