// Runs the probes that prober.ts sends, and ends with its parent.
const { execFile } = require('node:child_process');

process.on('message', ({ id, file, args, env }) => {
  execFile(file, args, { env, timeout: 10_000 }, (error, stdout, stderr) => {
    process.send({ id, passed: !error, output: (stdout + stderr).trimEnd() }, () => {});
  });
});
