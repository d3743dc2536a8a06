// `rack`: runs `status --local` on each node of a rack or a job, through ssh or srun, and shows the faults first.
import { expandHostList, MAX_LISTED_NODES, parseHost } from '../../host/core/node-list.ts';
import { problemsOf, type SurveyedNode } from '../../host/core/survey.ts';
import { run } from '../../host/programs.ts';
import { CONNECTED } from '../../imex/core/matrix.ts';
import { InputError } from '../../text/input-error.ts';
import { MIB, parseJson } from '../../text/limits.ts';
import { counted, quoted, shortened } from '../../text/printable.ts';
import { jsonLines, printLines, table, type Line } from '../../text/terminal.ts';
import type { RackFlags } from '../slurm.ts';
import type { LocalStatus } from './look.ts';
import { exitOnLostOutput } from './status.ts';
import { OUTCOMES } from './text.ts';

const MAX_SURVEYED_NODES = 2048;
const MAX_STATUS_BYTES = 4 * MIB;
const NODES_AT_ONCE = 32;
const NODE_DEADLINE_MS = 60_000;
const SLURM_DEADLINE_MS = 30_000;
const REMOTE_COMMAND = ['compute-domain-daemon', 'status', '--local', '--output', 'json'];

/** A job has several if it is heterogeneous or an array. */
interface JobPart {
  id: string;
  state: string;
  reason: string;
  nodes: string[];
  comment: string | null;
}

/** Resolves to the exit code, which is 1 if something is wrong. */
export async function showRack(lists: readonly string[], { job, via, output }: RackFlags): Promise<number> {
  if (lists.length > 0 === (job !== undefined))
    throw new InputError('give a host list, such as tray-[01-18], or --job');
  if (via === 'srun' && job === undefined) throw new InputError('--via srun needs the id of a running job in --job');
  exitOnLostOutput();
  const parts = job === undefined ? [] : await findJob(job);
  const listed = lists.length > 0 ? expandHostList(lists.join()) : parts.flatMap(({ nodes }) => nodes);
  const names = [...new Set(listed)];
  if (names.length > MAX_SURVEYED_NODES) {
    throw new InputError(`${names.length} nodes are more than the limit of ${MAX_SURVEYED_NODES}: name fewer`);
  }
  // ssh would take some other words for options.
  for (const name of names) parseHost(name);

  const commandFor = (name: string): [string, string[]] => {
    const part = parts.find(({ nodes }) => nodes.includes(name));
    // srun waits for a prolog to end.
    const canStep = part?.state === 'RUNNING' && part.reason !== 'Prolog';
    return part && (via ? via === 'srun' : canStep)
      ? [
          'srun',
          [`--jobid=${part.id}`, '--overlap', '--gres=none', '--chdir=/', '-N1', '-n1', '-w', name, ...REMOTE_COMMAND],
        ]
      : ['ssh', ['-o', 'BatchMode=yes', '-o', 'ConnectTimeout=10', name, ...REMOTE_COMMAND]];
  };
  const states = await slurmStates(names);
  const nodes: SurveyedNode[] = [];
  for (let from = 0; from < names.length; from += NODES_AT_ONCE) {
    const batch = names.slice(from, from + NODES_AT_ONCE);
    nodes.push(...(await Promise.all(batch.map((name) => askNode(name, commandFor(name), states.get(name) ?? null)))));
  }

  const problems = [...parts.flatMap(whySentBack), ...problemsOf(nodes, job !== undefined)];
  printLines(
    process.stdout,
    output === 'json' ? jsonLines({ job: parts, problems, nodes }) : rackLines(parts, problems, nodes),
  );
  return problems.length > 0 ? 1 : 0;
}

async function findJob(id: string): Promise<JobPart[]> {
  if (!/^\d{1,10}(?:[_+]\d{1,10})?$/.test(id))
    throw new InputError(`--job: ${quoted(id)} is no job's id, such as 1234`);
  const args = ['-j', id, '-h', '-a', '-t', 'all', '-o', '%A|%T|%r|%N|%k'];
  const { stdout, failure } = await run('squeue', args, SLURM_DEADLINE_MS);
  if (failure) throw new Error(failure);
  let room = MAX_LISTED_NODES;
  const parts = stdout.split('\n').flatMap((line): JobPart[] => {
    const [own = '', state = '', reason = '', list, ...rest] = line.split('|');
    // A comment may have line ends in it.
    if (!/^\d+$/.test(own) || rest.length === 0) return [];
    const comment = rest.join('|');
    const nodes = list ? expandHostList(list, room) : [];
    room -= nodes.length;
    return [{ id: own, state, reason, nodes, comment: comment === '(null)' ? null : comment }];
  });
  if (parts.length === 0) throw new Error(`Slurm has no job ${id}`);
  return parts;
}

function whySentBack({ id, state, comment }: JobPart): string[] {
  const [, note] = comment?.split('[compute-domain: ') ?? [];
  return note && ['PENDING', 'CANCELLED'].includes(state) ? [`job ${id} was ${note.replace(/\]$/, '')}`] : [];
}

/** Empty where there is no Slurm. */
async function slurmStates(names: readonly string[]): Promise<Map<string, SurveyedNode['slurm']>> {
  if (names.length === 0) return new Map();
  const { stdout } = await run('sinfo', ['-h', '-a', '-N', '-n', names.join(), '-o', '%N|%T|%E'], SLURM_DEADLINE_MS);
  return new Map(
    stdout.split('\n').map((line) => {
      const [name = '', state = '', ...rest] = line.split('|');
      const reason = rest.join('|');
      return [name, { state, reason: reason === 'none' ? null : reason }];
    }),
  );
}

async function askNode(
  name: string,
  [program, args]: [string, string[]],
  slurm: SurveyedNode['slurm'],
): Promise<SurveyedNode> {
  // The command exits with 1 where no supervisor answers, and still prints what it knows.
  const { stdout, stderr, failure } = await run(program, args, NODE_DEADLINE_MS);
  try {
    // A login script may print lines of its own.
    const json = stdout.slice(stdout.indexOf('{'), stdout.lastIndexOf('}') + 1);
    const status = parseJson(json, 'the answer', { maxLength: MAX_STATUS_BYTES }) as LocalStatus;
    return { name, error: null, slurm, ...summaryOf(status) };
  } catch {
    const error = stderr.trim() ? shortened(stderr.trim(), 200) : (failure ?? `it printed ${quoted(stdout)}`);
    return { name, error, slurm, imex: null, peers: [], jobs: [], lastVerdict: null };
  }
}

/** Throws if the answer has another shape. A node that runs 0.2.0 gives no `names` and no `slurm`. */
function summaryOf({ view, names, slurm }: LocalStatus): Omit<SurveyedNode, 'name' | 'error' | 'slurm'> {
  const verdict = slurm?.lastVerdict;
  return {
    imex:
      view === null
        ? null
        : {
            ready: view.ready,
            reason: String(view.reason),
            message: String(view.message),
            address: view.address,
            pending: view.pending ?? null,
          },
    peers: (view?.peers ?? []).map(({ node, address, connection }) => ({
      node: String(names?.[address] ?? node),
      address,
      connection: connection === null ? null : String(connection),
    })),
    jobs: (slurm?.jobs ?? []).map(Number),
    lastVerdict: verdict ? { job: verdict.job, outcome: verdict.outcome, why: String(verdict.why) } : null,
  };
}

function rackLines(parts: readonly JobPart[], problems: readonly string[], nodes: readonly SurveyedNode[]): Line[] {
  const rows = nodes.map(({ name, error, slurm, imex, peers, jobs, lastVerdict: last }) => [
    name,
    slurm?.state ?? '-',
    error ? '?' : (imex?.reason ?? 'none'),
    imex ? `${peers.filter(({ connection }) => connection === CONNECTED).length}/${peers.length}` : '-',
    jobs.join() || '-',
    last
      ? `${last.job} ${OUTCOMES.get(last.outcome)}${last.outcome === 'pass' ? '' : `: ${shortened(last.why, 100)}`}`
      : '-',
  ]);
  return [
    ...parts.map(({ id, state, reason }) => `Job ${id} is ${state}${reason === 'None' ? '' : ` (${reason})`}.`),
    problems.length > 0
      ? { text: `${counted(problems.length, 'problem')}:`, colour: 'red' }
      : { text: `No problem is known on ${counted(nodes.length, 'node')}.`, colour: 'green' },
    ...problems.map((problem) => `  ${problem}`),
    ...(rows.length > 0 ? ['', ...table([['NODE', 'SLURM', 'IMEX', 'CONNECTED', 'JOB', 'LAST PROLOG'], ...rows])] : []),
  ];
}
