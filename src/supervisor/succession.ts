// What a supervisor finds at its start: another supervisor, or the IMEX and the record that the last one has left.
// The running IMEX is the truth. The record adds only what /proc cannot tell, and only if it agrees with /proc.
import { existsSync } from 'node:fs';
import { MAX_CONFIG_BYTES } from '../imex/files.ts';
import { findImex, hasConfig, hasPlace, indexOf, keeperOf, otherSupervisorOf, startTimeOf } from '../imex/identify.ts';
import { isAlive, type ProcessId } from '../imex/proc.ts';
import { imexFilePaths } from '../imex/programs.ts';
import { InputError } from '../text/input-error.ts';
import { KIB } from '../text/limits.ts';
import type { Log } from '../text/log.ts';
import { messageOf, quoted } from '../text/printable.ts';
import { readTextFileSync } from '../text/read-file.ts';
import { usableChild, type ChildRecord, type SupervisorRecord } from './core/record.ts';
import { readRecord } from './record-file.ts';
import { runtimeFiles } from './runtime-files.ts';
import { askSupervisor } from './socket.ts';

/** An IMEX that runs with no supervisor. Each part is undefined if it is lost. */
export interface Orphan {
  id: ProcessId;
  startedAt: string | undefined;
  index: number | undefined;
  /** The text of the config that it was started with. */
  config: string | undefined;
  /** The lines of its nodes file. */
  nodes: readonly string[] | undefined;
  child: ChildRecord | undefined;
}

export interface Inheritance {
  record: SupervisorRecord | undefined;
  imex: Orphan | undefined;
}

function readIfSound(path: string, maxBytes: number): string | undefined {
  try {
    return readTextFileSync(path, maxBytes) || undefined;
  } catch {
    return undefined;
  }
}

export function runningSupervisor(runtimeDir: string): ProcessId | undefined {
  const [, pid, startTime = ''] = /^(\d+) (\d+)$/m.exec(readIfSound(runtimeFiles(runtimeDir).pid, KIB) ?? '') ?? [];
  const id = { pid: Number(pid), startTime };
  return pid && id.pid !== process.pid && isAlive(id) ? id : undefined;
}

/** Writes nothing. Throws an `InputError` if another supervisor has the runtime folder or the IMEX. */
export async function inherit(
  { runtimeDir, configDir }: { runtimeDir: string; configDir: string },
  ownKeeper: ProcessId | undefined,
  log: Log,
): Promise<Inheritance> {
  await refuseSharedFolder(runtimeDir);
  let record: SupervisorRecord | undefined;
  try {
    record = readRecord(runtimeDir);
  } catch (error) {
    log.warn('RecordUnreadable', `${runtimeFiles(runtimeDir).record} is left aside: ${messageOf(error)}`);
  }
  const { configPath } = imexFilePaths(configDir);
  const id = findImex(configPath, record?.imex?.id);
  if (!id) return { record, imex: undefined };
  const keeper = keeperOf(id);
  const owner = otherSupervisorOf(id, configPath) ?? (keeper?.pid === ownKeeper?.pid ? undefined : keeper?.pid);
  if (owner) {
    throw new InputError(
      `CONFIG_DIR (--config-dir) is ${quoted(configDir)}, where nvidia-imex (pid ${id.pid}) runs under another compute-domain-daemon (pid ${owner}): use check or status to ask that one, or give this one folders of its own`,
    );
  }
  return { record, imex: describeOrphan(id, record, configDir) };
}

/** The pid file shows a supervisor even if it is frozen, and the socket shows one in another container. */
async function refuseSharedFolder(runtimeDir: string): Promise<void> {
  const pid = runningSupervisor(runtimeDir)?.pid;
  const { socket } = runtimeFiles(runtimeDir);
  if (!pid && !(existsSync(socket) && (await askSupervisor(runtimeDir).catch(() => undefined)))) return;
  throw new InputError(
    `RUNTIME_DIR (--runtime-dir) is ${quoted(runtimeDir)}, which a running supervisor${pid ? ` (pid ${pid})` : ''} uses: stop that one, or give this one folders of its own`,
  );
}

function describeOrphan(id: ProcessId, record: SupervisorRecord | undefined, configDir: string): Orphan {
  const { configPath, nodesPath } = imexFilePaths(configDir);
  const noted = record?.imex?.id.pid === id.pid && record.imex.id.startTime === id.startTime ? record.imex : undefined;
  const child = noted && hasPlace(id.pid, noted.child.layout) ? usableChild(noted.child) : undefined;
  const configs = [noted?.config, readIfSound(configPath, MAX_CONFIG_BYTES)];
  return {
    id,
    startedAt: startTimeOf(id.pid) ?? (noted && record?.view.child?.startedAt),
    index: indexOf(id.pid) ?? child?.layout.self.index,
    config: configs.find((text) => text && hasConfig(id.pid, text)),
    nodes: child?.layout.nodes ?? readIfSound(nodesPath, MAX_CONFIG_BYTES)?.split('\n').filter(Boolean),
    child,
  };
}
