import type { JournalEntry, Steering } from '../../imex/records.ts';
import { parseWords, type Commands } from '../command.ts';

export const commands: Commands = {
  /** `steer NODE field=value...`, with the fields of `Steering`. */
  steer: ({ domain }, node, ...words) => domain.pod(node).imex.steer(parseWords<Steering>(words).options),
  'signal-imex': ({ domain }, signal, node) => domain.pod(node).imex.signal(signal as NodeJS.Signals),
  'imex-pids': ({ domain }, node) => domain.pod(node).imex.pids(),
  'imex-index': ({ domain }, node) => domain.pod(node).imex.view()?.index,
  /** What IMEX takes each slot's address to be, on one line. */
  'imex-peers': ({ domain }, node) => domain.pod(node).imex.view()?.addresses.map(String).join(' '),
  /** `imex-count NODE EVENT...` counts events in the journal. */
  'imex-count': ({ domain }, node, ...events) =>
    domain.pod(node).imex.journal(...(events as JournalEntry['event'][])).length,
  /** Its whole life but for queries and partitions, on one line, such as `start serving reload`. */
  'imex-life': ({ domain }, node) =>
    domain
      .pod(node)
      .imex.journal()
      .flatMap(({ event }) => (/query|isolated|rejoined/.test(event) ? [] : [event]))
      .join(' '),
  settle: ({ domain }, node) => domain.pod(node).imex.untilSettled(),
};
