// What a supervisor finds in RUNTIME_DIR at its start: another one, or what the last one has left.
import { readFileSync } from 'node:fs';
import type { Count } from './core/measurement.ts';
import type { NodeView } from './core/node-view.ts';
import { adopted, type ChildRecord } from './core/record.ts';
import { INITIAL, type Supervision } from './core/supervision.ts';
import { InputError } from '../text/input-error.ts';
import type { Log } from '../text/log.ts';
import { messageOf, quoted } from '../text/printable.ts';
import { findOrphan } from '../imex/identify.ts';
import { isAlive, type ProcessId } from '../imex/proc.ts';
import { runtimeFiles } from './runtime-files.ts';
import { askSupervisor } from './socket.ts';

/** Fields may be added to a format, and none changes its meaning. */
export const RECORD_FORMAT = 1;

export type Remembered = Pick<
  NodeView,
  'reason' | 'since' | 'secondsToReady' | 'history' | 'lastSignal' | 'child' | 'supervisorRestarts'
>;

/** RUNTIME_DIR/imex.json. */
export interface SupervisorRecord {
  keeper: ProcessId | undefined;
  configPath: string;
  imex: { id: ProcessId; config: string; child: ChildRecord } | undefined;
  outputOffset: number;
  counts: Count[];
  view: Remembered;
}

/** What the last supervisor has left. */
export interface Inheritance {
  record: SupervisorRecord | undefined;
  /** Its IMEX, if that still runs, with the config that it was started with, or '' if that is lost. */
  imex: { id: ProcessId; config: string } | undefined;
  state: Supervision;
}

function readIfThere(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

export function runningSupervisor(runtimeDir: string): ProcessId | undefined {
  const [, pid, startTime = ''] = /^(\d+) (\d+)$/m.exec(readIfThere(runtimeFiles(runtimeDir).pid)) ?? [];
  const id = { pid: Number(pid), startTime };
  return pid && id.pid !== process.pid && isAlive(id) ? id : undefined;
}

/** The pid file shows one that is frozen too, and the socket one in another container. */
export async function refuseSecondSupervisor(runtimeDir: string): Promise<void> {
  const pid = runningSupervisor(runtimeDir)?.pid;
  if (!pid && !(await askSupervisor(runtimeDir).catch(() => undefined))) return;
  throw new InputError(
    `RUNTIME_DIR (--runtime-dir) is ${quoted(runtimeDir)}, which a running supervisor${pid ? ` (pid ${pid})` : ''} uses: stop that one, or give this one folders of its own`,
  );
}

/** Undefined if there is none. Throws if there is something else in its place. */
export function readRecord(runtimeDir: string): SupervisorRecord | undefined {
  const text = readIfThere(runtimeFiles(runtimeDir).record);
  if (text === '') return undefined;
  const { format, ...record } = JSON.parse(text) as SupervisorRecord & { format: unknown };
  if (format !== RECORD_FORMAT)
    throw new Error(`its format is ${quoted(String(format))}, and this release reads ${RECORD_FORMAT}`);
  if (!Array.isArray(record.counts) || !Array.isArray(record.view.history)) throw new Error('a part is missing');
  return record;
}

/** Writes nothing. A record that is missing, damaged or about another process costs no IMEX: /proc says enough. */
export function inherit(runtimeDir: string, configPath: string, log: Log): Inheritance {
  const from = (record: SupervisorRecord | undefined): Inheritance => {
    const id = findOrphan(configPath, record?.imex?.id);
    if (!id) return { record, imex: undefined, state: INITIAL };
    const noted =
      record?.imex?.id.pid === id.pid && record.imex.id.startTime === id.startTime ? record.imex : undefined;
    const imex = { id, config: noted?.config ?? readIfThere(configPath) };
    return { record, imex, state: adopted(noted?.child, id.pid, performance.now()) };
  };
  try {
    return from(readRecord(runtimeDir));
  } catch (error) {
    log.warn('RecordUnreadable', `${runtimeFiles(runtimeDir).record} is left aside: ${messageOf(error)}`);
    return from(undefined);
  }
}
