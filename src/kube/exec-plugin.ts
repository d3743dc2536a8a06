import { accessSync, constants } from 'node:fs';
import { formatSize, MIB, parseJsonOrUndefined } from '../text/limits.ts';
import { quoted } from '../text/printable.ts';

/** Long enough for a login in a browser. */
const DEADLINE_MS = 300_000;
const MAX_OUTPUT_BYTES = MIB;

/** The `exec` section of a kubeconfig's user. */
export interface ExecConfig {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  provideClusterInfo?: boolean;
}

export interface ExecCredential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

/** The plugin shares our standard error, where it may ask the user to log in. Its output is a secret, and is never shown. */
export async function runExecPlugin(exec: ExecConfig, cluster: object): Promise<ExecCredential> {
  const spec = { interactive: false, ...(exec.provideClusterInfo && { cluster }) };
  const env = {
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec }),
  };
  const failure = (what: string): Error => new Error(`the exec plugin ${quoted(exec.command)} ${what}`);
  // It is slow to load, and most kubeconfigs have no plugin.
  const { execa } = await import('execa');
  const result = await execa(exec.command, exec.args ?? [], {
    cwd: usableFolder(),
    env,
    stdin: 'ignore',
    stderr: 'inherit',
    timeout: DEADLINE_MS,
    maxBuffer: MAX_OUTPUT_BYTES,
    killSignal: 'SIGKILL',
    reject: false,
  });
  if (result.isMaxBuffer) throw failure(`printed more than the limit of ${formatSize(MAX_OUTPUT_BYTES)}`);
  if (result.timedOut) throw failure(`gave no answer within ${DEADLINE_MS / 1000} s`);
  if (result.signal || result.exitCode) throw failure(`ended with ${result.signal ?? `exit code ${result.exitCode}`}`);
  if (result.failed) throw failure(`cannot be run: ${exec.installHint?.trim() || result.originalMessage}`);
  const output = parseJsonOrUndefined(result.stdout, { maxLength: MAX_OUTPUT_BYTES });
  const status = (output as { status?: ExecCredential } | undefined)?.status;
  if (status?.token || status?.clientCertificateData) return status;
  throw failure('printed no ExecCredential with a token or a certificate');
}

/** execa enters the working folder anew, which fails if it has been deleted or, as after `sudo -u`, is closed to us. */
function usableFolder(): string {
  try {
    accessSync(process.cwd(), constants.X_OK);
    return process.cwd();
  } catch {
    return '/';
  }
}

export function hasExpired({ expirationTimestamp }: ExecCredential): boolean {
  // A client keeps what it has loaded for a minute.
  return Date.parse(expirationTimestamp ?? '') < Date.now() + 60_000;
}
