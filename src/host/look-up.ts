import { execFile } from 'node:child_process';
import { peerAddress } from '../text/address.ts';
import type { LookUpResult } from './core/host-names.ts';
import { messageOf } from '../text/printable.ts';

/** Long enough for the resolver to give up on two name servers and ask a third. */
const DEADLINE_MS = 20_000;
const NOT_FOUND = 2;

/**
 * Asks the system's resolver, in a process that can be killed. Node's own `dns.lookup` cannot be cancelled: two that
 * hang hold up all others, and one holds up the exit. It never rejects.
 */
export function lookUpName(name: string, signal: AbortSignal): Promise<LookUpResult> {
  return new Promise<LookUpResult>((resolve) => {
    execFile('getent', ['ahosts', name], { timeout: DEADLINE_MS, killSignal: 'SIGKILL', signal }, (error, output) => {
      const addresses = output.split('\n').flatMap((line) => peerAddress(line.split(/\s/, 1)[0] ?? '') ?? []);
      if (!error && addresses.length > 0) resolve({ addresses: [...new Set(addresses)] });
      else if (!error || error.code === NOT_FOUND) resolve({ failure: 'the resolver has no address for it' });
      else if (error.killed) resolve({ failure: `no answer within ${DEADLINE_MS / 1000} s` });
      else resolve({ failure: `getent failed with ${error.code ?? error.signal}` });
    });
  }).catch((error: unknown) => ({ failure: messageOf(error) }));
}
