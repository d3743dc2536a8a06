import fc from 'fast-check';

// Importing this file sets the seed and the number of runs for every `fc.assert`. A failure prints its seed.
fc.configureGlobal({
  seed: Number(process.env.PROPERTY_SEED ?? 1),
  numRuns: Number(process.env.PROPERTY_RUNS ?? 200),
});

export { fc };

/** Text made of these pieces of a grammar, and of characters that break lines, terminals and naive parsers. */
export function textOf(...pieces: string[]) {
  const awkward = ['\n', '\r', '\t', ' ', '\0', '\x1b', '\x9b', '\u2028', '\u202e', '\ud800', '"', '\\', '__proto__'];
  const piece = fc.oneof({ weight: 4, arbitrary: fc.constantFrom(...pieces) }, fc.constantFrom(...awkward));
  return fc.array(piece, { maxLength: 12 }).map((parts) => parts.join(''));
}
