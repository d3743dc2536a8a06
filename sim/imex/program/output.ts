import { writeFileSync } from 'node:fs';
import type { Steering } from '../records.ts';
import type { Config } from './config.ts';
import { fail, followSteering } from './control.ts';

const CHATTER = `[INFO] ${'simulated log line '.repeat(5)}\n`;

/** With no log file, as in the driver's template, every healthy start begins with two warnings. The wording is ours. */
export function printStartWarnings(config: Config): void {
  if (config.LOG_FILE_NAME !== '') return;
  for (const what of ['open its log file', "set its log file's mode"]) {
    writeFileSync(2, `WARNING: failed to ${what}: No such file or directory\n`);
  }
}

/** Prints what the steering asks for. It writes as a C program does, so a full pipe blocks it and a closed one ends it. */
export function printAsSteered(): void {
  let before: Steering = {};
  let chatter: NodeJS.Timeout | undefined;
  followSteering((steered) => {
    const { stdout, stderr, chatterBytes, exitWith } = steered;
    if (stdout && stdout !== before.stdout) writeFileSync(1, `${stdout}\n`);
    if (stderr && stderr !== before.stderr) writeFileSync(2, `${stderr}\n`);
    if (exitWith) fail(exitWith, exitWith);
    before = steered;

    clearInterval(chatter);
    if (!chatterBytes) return;
    const lines = CHATTER.repeat(Math.ceil(chatterBytes / CHATTER.length));
    chatter = setInterval(() => [1, 2].forEach((stream) => writeFileSync(stream, lines)), 100);
  });
}
