import fc from 'fast-check';

// Importing this file sets the seed and the number of runs for every `fc.assert`. A failure prints its seed.
fc.configureGlobal({
  seed: Number(process.env.PROPERTY_SEED ?? 1),
  numRuns: Number(process.env.PROPERTY_RUNS ?? 200),
});

export { fc };
