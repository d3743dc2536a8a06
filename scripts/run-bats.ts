// Runs bats files side by side, which bats itself can do only with GNU parallel:
//   run-bats.ts [--jobs N] [--filter REGEX] [FILE...]
import { readdirSync, statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs, styleText } from 'node:util';
import { execa } from 'execa';
import { findBinaries } from '../sim/control-plane/binaries.ts';

const root = fileURLToPath(new URL('..', import.meta.url));
const { values, positionals } = parseArgs({
  allowPositionals: true,
  // The tests mostly wait, so there can be more of them than cores.
  options: { jobs: { type: 'string', default: String(availableParallelism() * 3) }, filter: { type: 'string' } },
});
const jobs = Number(values.jobs);
if (!Number.isInteger(jobs) || jobs < 1) throw new Error(`--jobs is ${values.jobs}: give a whole number from 1 up`);

/** The longest files come first, so that none of them starts when the others are done. */
const allFiles = (): string[] =>
  readdirSync(join(root, 'bats'))
    .filter((name) => name.endsWith('.bats'))
    .map((name) => join(root, 'bats', name))
    .sort((a, b) => statSync(b).size - statSync(a).size);
const queue = positionals.length > 0 ? positionals : allFiles();
const failures: string[] = [];
let passed = 0;

const paint = (colour: 'green' | 'red' | 'dim', text: string): string =>
  process.stdout.hasColors?.() ? styleText(colour, text) : text;

async function runFile(file: string): Promise<void> {
  const label = basename(file, '.bats');
  const filter = values.filter === undefined ? [] : ['--filter', values.filter];
  const options = { all: true, reject: false, stdin: 'ignore' } as const;
  const bats = execa(join(root, 'node_modules/bats/bin/bats'), ['--tap', '--timing', ...filter, file], options);
  // Held back until the file ends, so that the details of two failures never mix.
  const details: string[] = [];
  let failed = false;

  for await (const line of bats.iterable({ from: 'all' })) {
    const [, verdict, title = '', ms, note = ''] = /^(ok|not ok) \d+ (.*?)(?: in (\d+)ms)?( # .*)?$/.exec(line) ?? [];
    if (!verdict) {
      if (!/^1\.\.\d+$/.test(line)) details.push(line.replace(/^# ?/, '    '));
      continue;
    }
    const name = `${label}: ${title}${note}`;
    const time = ms ? paint('dim', ` (${(Number(ms) / 1000).toFixed(1)} s)`) : '';
    // A skipped test has shown nothing.
    if (verdict === 'ok' && !note) {
      passed++;
      console.log(`${paint('green', '✔')} ${name}${time}`);
    } else {
      failed = true;
      failures.push(name);
      details.push(paint('red', `  ${name}`));
      console.log(`${paint('red', '✖')} ${name}${time}`);
    }
  }
  const result = await bats;
  if (result.failed && !failed) failures.push(`${label}: ${result.shortMessage}`);
  if (details.length > 0) console.log(`\n${details.join('\n')}\n`);
}

// Here, so that a download shows its progress and a failure is told once.
await findBinaries().catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});
await Promise.all(
  Array.from({ length: jobs }, async () => {
    for (let file = queue.shift(); file; file = queue.shift()) await runFile(file);
  }),
);

console.log(['', ...failures.map((name) => `${paint('red', '✖')} ${name}`)].join('\n'));
console.log(`${passed} passed, ${failures.length} failed`);
process.exitCode = failures.length > 0 || passed === 0 ? 1 : 0;
