import { Command, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf, quoted } from '../../src/text/printable.ts';
import { buildPackages, FORMATS, type Format } from './packages.ts';
import { inspectRuntime } from './runtime.ts';

const flags = new Command('npm run package --')
  .description('Pack the build as a .deb, an RPM and a .tar.gz that carry their own Node.js.')
  .option('--node <path>', 'the Node binary to carry; it decides the architecture', process.execPath)
  .option('--node-licence <path>', "Node's LICENSE, if it is not in the binary's installation")
  .option('--revision <number>', 'raise it to deliver the same version again, as with a newer Node', '1')
  .addOption(new Option('--formats <formats...>', 'which files to make').choices(FORMATS).default(FORMATS))
  .option('--maintainer <name>', "the packages' maintainer, as 'Name <address>'", 'Local build <root@localhost>')
  .option('--out <folder>', 'where to put the files', 'packages')
  .parse()
  .opts<{ node: string; nodeLicence?: string; revision: string; formats: Format[]; maintainer: string; out: string }>();

try {
  if (/\p{Cc}/u.test(flags.maintainer)) throw new Error("--maintainer has a control character: write 'Name <address>'");
  if (!/^[1-9]\d{0,8}$/.test(flags.revision)) {
    throw new Error(`--revision is ${quoted(flags.revision)}: use a whole number from 1`);
  }
  const runtime = await inspectRuntime(flags.node, flags.nodeLicence);
  const files = await buildPackages({ ...flags, runtime, version: manifest.version, revision: Number(flags.revision) });
  console.log(Object.values(files).join('\n'));
} catch (error) {
  const { code, path } = (error as { cause?: NodeJS.ErrnoException }).cause ?? {};
  const fix = 'install binutils, dpkg, rpm and GNU tar, or leave a format out of --formats';
  console.error(`package: ${code === 'ENOENT' ? `${path} is not on PATH: ${fix}` : messageOf(error)}`);
  process.exitCode = 1;
}
