import { setTimeout as sleep } from 'node:timers/promises';
import { QUERY_DEADLINE_MS, type QueryResult, type Running } from '../../core/supervision/child.ts';
import type { Measure } from '../../core/model/measurement.ts';
import { quoted } from '../../text/printable.ts';
import type { ControlResult } from './control-call.ts';
import { ControlCommand } from './control-command.ts';
import { listensOn } from './proc.ts';
import { IMEX_CTL } from './programs.ts';

/** After this long, the port is no longer trusted to show that IMEX is up: a firewall may hide it. */
const PORT_FIRST_FOR_MS = 10_000;
const SHORTEST_PORT_GAP_MS = 25;
const LONGEST_PORT_GAP_MS = 100;
const PORT_WAIT_MS = 500;

export interface StateQueryOptions {
  configPath: string;
  port: number;
  portIsOpen: () => Promise<boolean>;
  measure: Measure;
}

/** Asks the child for its state. */
export class StateQuery {
  readonly #command: ControlCommand;
  readonly #options: StateQueryOptions;
  #cancellations = 0;

  constructor(options: StateQueryOptions) {
    this.#options = options;
    this.#command = new ControlCommand(options.configPath, ['-q'], QUERY_DEADLINE_MS);
  }

  async ask({ pid, foreign, hasAnswered, startedAt, sight, failedOnce }: Running): Promise<QueryResult> {
    const { port, measure } = this.#options;
    // The query is answered by whichever IMEX has the port.
    if (foreign && !listensOn(pid, port)) return { kind: 'failure', detail: 'another process has the command port' };
    const young = !hasAnswered && performance.now() - startedAt < PORT_FIRST_FOR_MS;
    if (young && !(await this.#awaitPort(startedAt)))
      return { kind: 'failure', detail: 'the command port is not open' };

    const began = performance.now();
    // A failure that follows an answer is asked again before it counts, and only that second call has to say why.
    const result = await this.#command.run(sight.kind === 'answered' && !failedOnce ? 'routine' : 'explained');
    measure({ kind: 'query', seconds: (performance.now() - began) / 1000 });
    return readState(result);
  }

  cancel(): void {
    this.#cancellations += 1;
    this.#command.cancel();
  }

  close(): Promise<void> {
    this.cancel();
    return this.#command.close();
  }

  /** A refused connect costs far less than a process, or than a turn of the loop. */
  async #awaitPort(startedAt: number): Promise<boolean> {
    const cancellations = this.#cancellations;
    const deadline = performance.now() + PORT_WAIT_MS;
    for (;;) {
      const open = await this.#options.portIsOpen();
      if (cancellations !== this.#cancellations) return false;
      if (open || performance.now() > deadline) return open;
      const age = performance.now() - startedAt;
      await sleep(Math.min(Math.max(age / 8, SHORTEST_PORT_GAP_MS), LONGEST_PORT_GAP_MS));
    }
  }
}

export function readState(result: ControlResult): QueryResult {
  if (result.kind !== 'ended') return result;
  const { code, stdout, stderr } = result;
  const state = stdout.trim().split('\n').at(-1)?.trim() ?? '';
  if (/^[A-Z][A-Z_]{1,39}$/.test(state) && (code === 0 || state !== 'READY')) return { kind: 'answer', state };
  const [said = ''] = (stderr.trim() || stdout.trim()).split('\n');
  const ending = code === null ? 'was killed' : `exited with code ${code}`;
  return { kind: 'failure', detail: `${IMEX_CTL} ${ending} and said ${said ? quoted(said) : 'nothing'}` };
}
