// A spawn blocks the process that makes it. A test's process also serves the daemons' proxies, which on a busy machine
// would fall silent behind the probes of many pods. So a small process of its own starts them.
import { fork, type ChildProcess } from 'node:child_process';

export interface ProbeResult {
  passed: boolean;
  output: string;
}

const waiting = new Map<number, (result: ProbeResult) => void>();
let prober: ChildProcess | undefined;
let lastId = 0;

function startProber(): ChildProcess {
  const child = fork(new URL('prober.cjs', import.meta.url), { execArgv: [], detached: true, stdio: 'ignore' });
  child.on('message', ({ id, ...result }: ProbeResult & { id: number }) => {
    waiting.get(id)?.(result);
    waiting.delete(id);
    if (waiting.size === 0) child.channel?.unref();
  });
  child.unref();
  return child;
}

export function runProbe(file: string, args: string[], env: NodeJS.ProcessEnv): Promise<ProbeResult> {
  const id = ++lastId;
  prober ??= startProber();
  prober.channel?.ref();
  prober.send({ id, file, args, env });
  return new Promise((resolve) => waiting.set(id, resolve));
}
