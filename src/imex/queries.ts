import type { QueryResult } from '../supervisor/core/child.ts';
import { readOwnRow, type RowAnswer } from '../supervisor/core/connections.ts';
import { quoted } from '../text/printable.ts';
import { isShortage } from './shortage.ts';
import { ControlCommand } from './control.ts';
import { IMEX_CTL } from './programs.ts';

/** The two questions that we ask IMEX. Neither rejects. */
export class ImexQueries {
  readonly #state: ControlCommand;
  readonly #matrix: ControlCommand;

  constructor(configPath: string, runtimeDir?: string) {
    this.#state = new ControlCommand(configPath, ['-q']);
    this.#matrix = new ControlCommand(configPath, ['-N', '-j'], runtimeDir);
  }

  async state(deadlineMs: number): Promise<QueryResult> {
    const result = await this.#state.run(deadlineMs);
    if (result.kind !== 'ended') return result;
    const { code, stdout, stderr } = result;
    const state = stdout.trim().split('\n').at(-1)?.trim() ?? '';
    if (/^[A-Z][A-Z_]{1,39}$/.test(state) && (code === 0 || state !== 'READY')) return { kind: 'answer', state };
    const [said = ''] = (stderr.trim() || stdout.trim()).split('\n', 1);
    const ending = code === null ? 'was killed' : `exited with code ${code}`;
    const kind = isShortage(stderr) ? 'unasked' : 'failure';
    return { kind, detail: `${IMEX_CTL} ${ending} and said ${said ? quoted(said) : 'nothing'}` };
  }

  /** For this, IMEX asks every peer in turn. `position` is this node's line in the nodes file, from 0. */
  async ownRow(position: number, deadlineMs: number): Promise<RowAnswer> {
    const result = await this.#matrix.run(deadlineMs);
    switch (result.kind) {
      case 'unasked':
        return { why: result.detail };
      case 'timeout':
        return { why: `${IMEX_CTL} -N gave no answer within ${Math.round(deadlineMs / 1000)} s` };
      case 'ended': {
        const said = quoted((result.stderr || result.stdout).trim());
        return readOwnRow(result.stdout, position) ?? { why: `${IMEX_CTL} -N printed no row for this node (${said})` };
      }
    }
  }

  /** Resolves when no process of a query is left. */
  async cancel(): Promise<void> {
    await Promise.all([this.#state.cancel(), this.#matrix.cancel()]);
  }
}
