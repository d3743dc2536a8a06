import { appendFileSync, readFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { JOURNAL_FILE, LINKS_FILE, STEERING_FILE, type Happening, type Steering } from '../records.ts';

const folder = process.env.SIM_IMEX_DIR;
const followers: ((steered: Steering) => void)[] = [];
let lastText = '';
let current: Steering = {};
let isFresh = false;

/** Reads the steering afresh for each event, and tells the followers if it has changed. */
export function steering(): Steering {
  if (isFresh) return current;
  isFresh = true;
  process.nextTick(() => (isFresh = false));
  // A shell that rewrites the file in place leaves it empty for a moment.
  const text = (folder && readFileSync(join(folder, STEERING_FILE), 'utf8')) || lastText;
  if (text !== lastText) {
    lastText = text;
    current = JSON.parse(text) as Steering;
    for (const follower of followers) follower(current);
  }
  return current;
}

/** Calls the function now, and at each change. */
export function followSteering(follower: (steered: Steering) => void): void {
  follower(steering());
  followers.push(follower);
}

function append(file: string, fields: object): void {
  if (!folder) return;
  appendFileSync(join(folder, file), `${JSON.stringify({ at: Date.now(), pid: process.pid, ...fields })}\n`);
}

export function record(happening: Happening): void {
  append(JOURNAL_FILE, happening);
}

export function recordLink(index: number, state: string): void {
  append(LINKS_FILE, { index, state });
}

export function fail(reason: string, line = `nvidia-imex (simulated): ${reason}`): never {
  record({ event: 'failed', reason });
  writeSync(2, `${line}\n`);
  process.exit(1);
}
