import type { Layout } from '../../core/model/layout.ts';
import { readConnections, type Connections } from '../../core/supervision/connections.ts';
import { quoted } from '../../text/printable.ts';
import { ControlCommand } from './control-command.ts';
import { IMEX_CTL } from './programs.ts';

export type ConnectionAnswer = Connections | { why: string };

/** Asks IMEX about its connections, for which it asks every peer in turn. */
export class ConnectionQuery {
  readonly #command: ControlCommand;
  readonly #deadlineMs: number;

  constructor(configPath: string, deadlineMs: number) {
    this.#command = new ControlCommand(configPath, ['-N', '-j'], deadlineMs);
    this.#deadlineMs = deadlineMs;
  }

  async ask(layout: Layout): Promise<ConnectionAnswer> {
    const result = await this.#command.run();
    switch (result.kind) {
      case 'unasked':
        return { why: result.detail };
      case 'timeout':
        return { why: `${IMEX_CTL} -N gave no answer within ${Math.round(this.#deadlineMs / 1000)} s` };
      case 'ended': {
        const said = quoted((result.stderr || result.stdout).trim());
        return (
          readConnections(result.stdout, layout) ?? { why: `${IMEX_CTL} -N printed no row for this node (${said})` }
        );
      }
    }
  }

  cancel(): void {
    this.#command.cancel();
  }
}
