/** Any sooner would cost the start Node's own code cache, and a formation its CPU time. */
export const SMALL_HEAP_AFTER_MS = 30_000;

/** Left to itself, V8 lets a busy supervisor's memory double, inside a limit that it shares with IMEX. */
export function keepHeapSmall(): void {
  setTimeout(async () => {
    const { setFlagsFromString } = await import('node:v8');
    setFlagsFromString('--optimize-for-size --no-opt --no-maglev --semi-space-growth-factor=1');
  }, SMALL_HEAP_AFTER_MS);
}
