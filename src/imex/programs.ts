import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';

export const IMEX = 'nvidia-imex';
export const IMEX_CTL = 'nvidia-imex-ctl';

/** A child that could reach systemd's socket, or had the keeper's variables, could speak for the supervisor. */
const WITHHELD_VARIABLE = /^(NOTIFY_SOCKET|WATCHDOG_(USEC|PID)|SUPERVISOR_\w+)$/;

const CHILD_ENVIRONMENT: Readonly<Record<string, string | undefined>> = {
  // gRPC's own resolver asks DNS for an IPv6 address even of a name that is in /etc/hosts.
  GRPC_DNS_RESOLVER: 'native',
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !WITHHELD_VARIABLE.test(name))),
};

/** execa enters the working folder by its path, and ours may be gone or closed to this user. */
export const CHILD_OPTIONS = { cwd: '/', env: CHILD_ENVIRONMENT, extendEnv: false, reject: false } as const;

/** A spawn with two pipes takes six descriptors for a moment. */
const DESCRIPTORS_FOR_SPAWN = 8;

/** Call this just before a spawn. If that runs out of descriptors, Node leaks some, and execa leaves an error unhandled. */
export function requireSpareDescriptors(): void {
  const opened: number[] = [];
  try {
    while (opened.length < DESCRIPTORS_FOR_SPAWN) opened.push(openSync('/', 'r'));
  } finally {
    for (const descriptor of opened) closeSync(descriptor);
  }
}

/** Completes the sentence "<program> ...". */
export function whyNotStarted(code: string | undefined): string {
  if (code !== 'ENOENT') return `could not be started (${code ?? 'unknown error'})`;
  return `was not found on PATH (${process.env['PATH'] ?? ''}), or lacks its loader: in a pod, CDI injects it and it needs glibc; on a host, install NVIDIA's IMEX package`;
}

/** The two files that the supervisor writes for IMEX in the config folder. */
export function imexFilePaths(configDir: string): { configPath: string; nodesPath: string } {
  return { configPath: join(configDir, 'imexd.cfg'), nodesPath: join(configDir, 'nodes.cfg') };
}
