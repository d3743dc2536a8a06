import { join } from 'node:path';

export const IMEX = 'nvidia-imex';
export const IMEX_CTL = 'nvidia-imex-ctl';

/** A child that could reach systemd's socket, or knew the keeper, could speak for the supervisor. */
export const CHILD_ENVIRONMENT: Readonly<Record<string, string | undefined>> = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(NOTIFY_SOCKET|WATCHDOG_(USEC|PID)|SUPERVISOR_\w+)$/.test(name)),
);

/** Completes the sentence "<program> ...". */
export function whyNotStarted(code: string | undefined): string {
  if (code !== 'ENOENT') return `could not be started (${code ?? 'unknown error'})`;
  return `was not found on PATH (${process.env['PATH'] ?? ''}), or lacks its loader: in a pod, CDI injects it and it needs glibc; on a host, install NVIDIA's IMEX package`;
}

/** The two files that the supervisor writes for IMEX in the config folder. */
export function imexFilePaths(configDir: string): { configPath: string; nodesPath: string } {
  return { configPath: join(configDir, 'imexd.cfg'), nodesPath: join(configDir, 'nodes.cfg') };
}
