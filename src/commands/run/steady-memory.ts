import type { Reporter } from './role.ts';

/** By their delay after the first Ready. None comes earlier, because V8 uses no code cache once a flag has changed. */
const V8_FLAGS: [delayMs: number, flags: string][] = [
  // No function here is hot enough to repay the optimizing compiler's own memory.
  [3000, '--no-opt --semi-space-growth-factor=1'],
  // This one brings full collections forward, so it waits until a domain has formed.
  [30_000, '--optimize-for-size'],
];

/** Under a run of changes V8 would let its heap grow by tens of MiB before it collected. */
export function steadyMemory(): Reporter {
  let begun = false;
  return {
    update({ ready }) {
      if (!ready || begun) return;
      begun = true;
      for (const [delayMs, flags] of V8_FLAGS) {
        setTimeout(async () => (await import('node:v8')).setFlagsFromString(flags), delayMs);
      }
    },
  };
}
