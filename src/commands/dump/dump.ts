import { open, rm } from 'node:fs/promises';
import type { Writable } from 'node:stream';
import type { GivenSettings } from '../../settings/catalogue.ts';
import { parseDuration } from '../../text/duration.ts';
import { InputError } from '../../text/input-error.ts';
import { counted, messageOf, quoted } from '../../text/printable.ts';
import { printLines } from '../../text/terminal.ts';
import { VERSION } from '../../version.ts';
import { connect } from '../connect.ts';
import { lookAtDomain } from '../status/status.ts';
import { Archive, MISSING_FILE, textOfLines } from './archive.ts';
import type { DumpFlags } from './command.ts';
import { collectObjects } from './objects.ts';
import { collectDaemon, collectLogs } from './pods.ts';
import { collectThisNode } from './this-node.ts';

const PODS_AT_ONCE = 8;
const MISSING_LINES_SHOWN = 15;
const MAX_DEADLINE_MS = 3_600_000;
const EXIT_INTERRUPTED = 130;

/** A domain, or this node. */
interface Subject {
  name: string;
  collect(archive: Archive): Promise<void>;
}

const say = (...lines: string[]): void => printLines(process.stderr, lines);

/** Writes the archive, and resolves to the exit code. What could not be had is listed, and is no failure. */
export async function dump(target: string | undefined, flags: DumpFlags, given: GivenSettings): Promise<number> {
  if ((target === undefined) === !flags.local) {
    throw new InputError('dump takes one of these: the name of a ComputeDomain, pod/NAME, or --local');
  }
  const deadlineMs = parseDuration(flags.itemTimeout);
  if (!deadlineMs || deadlineMs > MAX_DEADLINE_MS) {
    throw new InputError(
      `--item-timeout: ${quoted(flags.itemTimeout)} is not a duration of up to 1h: write it as 30s or 2m`,
    );
  }
  if (flags.file === '-' && process.stdout.isTTY) {
    throw new InputError('--file: "-" would write the archive to a terminal: redirect it, or name a file');
  }
  // A closed pipe for the progress must not end the dump.
  process.stderr.on('error', () => {});

  const subject: Subject =
    target === undefined
      ? { name: 'local', collect: (archive) => collectThisNode(archive, given, say) }
      : await findDomain(target, flags);
  const time = new Date().toISOString();
  const name = `compute-domain-${subject.name.slice(0, 63)}-${time.replace(/[-:]|\.\d+/g, '')}`;
  const file = flags.file ?? `${name}.tar.gz`;
  const archive = new Archive(file === '-' ? process.stdout : await create(file), name, deadlineMs);
  let exitCode = 0;
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => {
      exitCode = EXIT_INTERRUPTED;
      archive.stop(new Error('interrupted'));
    });
  }
  try {
    await archive.add('dump.json', { version: VERSION, time, target: target ?? '--local' });
    await subject.collect(archive);
    await archive.finish();
  } catch (error) {
    if (file !== '-') await rm(file, { force: true });
    if (error instanceof InputError) throw error;
    throw new Error(`${quoted(file)} could not be written: ${messageOf(error)}`);
  }

  summarize(archive);
  if (file !== '-') printLines(process.stdout, [file]);
  return exitCode;
}

function summarize({ missing, forbidden, files }: Archive): void {
  const shown = [...missing].slice(0, MISSING_LINES_SHOWN);
  if (shown.length > 0) say('', 'Missing or cut:', ...shown.map((line) => `  ${line}`));
  if (missing.size > shown.length) say(`  and ${missing.size - shown.length} more, in ${MISSING_FILE}`);
  if (forbidden.size > 0) {
    say('', `What you may not read is left out, and listed in ${MISSING_FILE}. An administrator's dump has it.`);
  }
  say('', `Wrote ${counted(files, 'file')}. Keys and tokens are taken out; names and addresses are not.`);
}

async function create(file: string): Promise<Writable> {
  try {
    return (await open(file, 'wx', 0o600)).createWriteStream();
  } catch (error) {
    const why = (error as NodeJS.ErrnoException).code === 'EEXIST' ? 'it exists' : messageOf(error);
    throw new InputError(
      `${quoted(file)} cannot be created (${why}): give --file a new name in a folder that you may write`,
    );
  }
}

/** Fails as `status` does, before any file is made. */
async function findDomain(target: string, flags: DumpFlags): Promise<Subject> {
  const { client, namespace } = await connect(flags);
  const { driverNamespace } = flags;
  const { facts, text, json } = await lookAtDomain(client, { namespace, driverNamespace, target });
  const collect = async (archive: Archive): Promise<void> => {
    await archive.add('status.txt', textOfLines(text));
    await archive.add('status.json', json as object);
    say(`Reading the objects and Events of ${facts.namespace}/${facts.name}`);
    if (!facts.pods) archive.forbid("the daemons' pods, logs and views", 'their pods cannot be listed');
    const { daemons, driver } = await collectObjects(archive, client, facts, driverNamespace);
    const pods = [...daemons, ...driver];
    const queue = pods.values();
    let done = 0;
    const work = async (): Promise<void> => {
      for (const pod of queue) {
        await Promise.all([
          collectLogs(archive, client, pod),
          daemons.includes(pod) && collectDaemon(archive, client, pod),
        ]);
        say(`[${++done}/${pods.length}] pod ${pod.metadata?.name} on ${pod.spec?.nodeName || 'no node'}`);
      }
    };
    await Promise.all(Array.from({ length: PODS_AT_ONCE }, work));
  };
  return { name: facts.name, collect };
}
