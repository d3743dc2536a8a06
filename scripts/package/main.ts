import { Command } from 'commander';
import { messageOf } from '../../src/text/printable.ts';
import manifest from '../../package.json' with { type: 'json' };
import { buildPackages } from './packages.ts';
import { inspectRuntime } from './runtime.ts';

const flags = new Command('npm run package --')
  .description('Pack the build as a .deb and a .tar.gz that carry their own Node.js.')
  .option('--node <path>', 'the Node binary to carry; it decides the architecture', process.execPath)
  .option('--node-licence <path>', "Node's LICENSE, if it is not in the binary's installation")
  .option('--maintainer <name>', "the .deb's Maintainer field, as 'Name <address>'", 'Local build <root@localhost>')
  .option('--out <folder>', 'where to put the two files', 'packages')
  .parse()
  .opts<{ node: string; nodeLicence?: string; maintainer: string; out: string }>();

try {
  if (/\p{Cc}/u.test(flags.maintainer)) throw new Error("--maintainer has a control character: write 'Name <address>'");
  const runtime = await inspectRuntime(flags.node, flags.nodeLicence);
  const { deb, archive } = await buildPackages({ ...flags, runtime, version: manifest.version });
  console.log(`${deb}\n${archive}`);
} catch (error) {
  const { code, path } = (error as { cause?: NodeJS.ErrnoException }).cause ?? {};
  const missing = code === 'ENOENT' && `${path} is not on PATH: install binutils, dpkg and GNU tar`;
  console.error(`package: ${missing || messageOf(error)}`);
  process.exitCode = 1;
}
