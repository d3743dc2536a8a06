import { spawn } from 'node:child_process';
import { messageOf, quoted } from '../text/printable.ts';

/** Long enough for a login in a browser. */
const DEADLINE_MS = 300_000;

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

/** The library's runner sets no KUBERNETES_EXEC_INFO, hides a plugin's login prompt, and never ends one that hangs. */
export async function runExecPlugin(exec: ExecConfig, cluster: object): Promise<ExecCredential> {
  const spec = { interactive: false, ...(exec.provideClusterInfo && { cluster }) };
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec }),
  };
  const failure = (what: string): Error => new Error(`the exec plugin ${quoted(exec.command)} ${what}`);
  const output = await new Promise<string>((resolve, reject) => {
    const child = spawn(exec.command, exec.args ?? [], { env, stdio: ['ignore', 'pipe', 'inherit'] });
    const kill = (): void => void child.kill('SIGKILL');
    const deadline = setTimeout(kill, DEADLINE_MS).unref();
    process.once('exit', kill);
    let text = '';
    child.stdout.setEncoding('utf8').on('data', (chunk: string) => (text += chunk));
    child.on('error', (error) => reject(failure(`cannot be run: ${exec.installHint?.trim() || messageOf(error)}`)));
    child.on('close', (code, signal) => {
      clearTimeout(deadline);
      process.off('exit', kill);
      if (code === 0) resolve(text);
      else reject(failure(`ended with ${signal ?? `exit code ${code}`}`));
    });
  });
  try {
    const { status } = JSON.parse(output) as { status: ExecCredential };
    if (status.token || status.clientCertificateData) return status;
  } catch {
    // The parser's message would quote the output, which may be a secret.
  }
  throw failure('printed no ExecCredential with a token or a certificate');
}

export function hasExpired({ expirationTimestamp }: ExecCredential): boolean {
  // A client keeps what it has loaded for a minute.
  return Date.parse(expirationTimestamp ?? '') < Date.now() + 60_000;
}
