import assert from 'node:assert/strict';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { execa } from 'execa';
import manifest from '../../package.json' with { type: 'json' };
import { startCluster } from '../../sim/cluster/cluster.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { until } from '../../sim/until.ts';

const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
const folder = temporaryFolder('package');
const source = join(folder, 'source');

// `npm run` puts the checkout's tools on PATH and its own settings into variables. A user's shell has neither.
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_TEST|INIT_CWD)/.test(name))),
  PATH: process.env
    .PATH!.split(':')
    .filter((part) => !part.includes('node_modules'))
    .join(':'),
  npm_config_prefer_offline: 'true',
};
const run = (cwd, file, ...args) => execa(file, args, { cwd, env, extendEnv: false });

/** A repository of the checkout's present files, so that packing builds there and never touches the checkout. */
async function copyCheckout() {
  const { stdout } = await run(CHECKOUT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of stdout.split('\0').filter((name) => name && existsSync(join(CHECKOUT, name)))) {
    cpSync(join(CHECKOUT, file), join(source, file));
  }
  await run(source, 'git', 'init');
  await run(source, 'git', 'add', '.');
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  await run(source, 'git', ...author, 'commit', '--message=Copy');
}

async function pack() {
  return join(source, (await run(source, 'npm', 'pack', '--silent')).stdout);
}

async function installLocally(spec, place) {
  writeFileSync(join(place, 'package.json'), '{}');
  await run(place, 'npm', 'install', spec);
  return join(place, 'node_modules/.bin', manifest.name);
}

async function installGlobally(spec, place) {
  await run(place, 'npm', 'install', '--global', `--prefix=${place}`, spec);
  return join(place, 'bin', manifest.name);
}

const filesIn = (root) => readdirSync(root, { recursive: true }).sort();

let cluster, tarball;
const origins = {
  'npm pack output': () => (tarball ??= pack()),
  'a git URL': () => `git+${pathToFileURL(source)}`,
};

before(async () => {
  cluster = await startCluster();
  await copyCheckout();
});

after(() => cluster?.stop());

describe('the package', { concurrency: 4 }, () => {
  for (const [origin, spec] of Object.entries(origins)) {
    for (const [scope, install] of Object.entries({ locally: installLocally, globally: installGlobally })) {
      describe(`installed ${scope} from ${origin}`, { concurrency: 1 }, () => {
        const name = `${scope}-${origin}`.toLowerCase().replaceAll(' ', '-');
        let command, root;

        before(async () => {
          const place = join(folder, `${scope} from ${origin}`);
          mkdirSync(place);
          command = await install(await spec(), place);
          root = dirname(dirname(realpathSync(command)));
          assert.ok(root.startsWith(realpathSync(place)), `the command is a link to ${root}`);
        });

        test('carries the unit files and the licences, and no source or dependency', () => {
          const entries = readdirSync(root).filter((entry) => entry !== 'README.md');
          assert.deepEqual(entries.sort(), ['LICENSE', 'bin', 'dist', 'package.json', 'systemd']);
          assert.deepEqual(filesIn(join(root, 'systemd')), filesIn(join(source, 'systemd')));
          assert.ok(existsSync(join(root, 'systemd/compute-domain-daemon.service')));
          const licences = readFileSync(join(root, 'dist/THIRD-PARTY-LICENSES.txt'), 'utf8');
          for (const library of ['js-yaml', 'chokidar', 'commander', 'execa', 'ipaddr.js', 'prom-client']) {
            assert.match(licences, new RegExp(`^${library} \\d.*\\n=+\\n\\n(?!The package has no)`, 'm'));
          }
        });

        test('runs a domain, answers check, and leaves', async () => {
          assert.equal((await run(folder, command, '--version')).stdout, manifest.version);
          const domain = await cluster.createDomain({ numNodes: 2, controller: false });
          const [a, b] = await domain.addPods([`${name}-a`, `${name}-b`], { command });
          await domain.untilReady(2);
          assert.equal((await a.check()).passed, true);
          await until(() => a.imex.view()?.addresses.includes(b.address), 'IMEX to resolve its peer');
          assert.match((await a.get('/metrics')).body, /^compute_domain_daemon_ready(\{.*\})? 1$/m);

          a.imex.signal('SIGSTOP');
          await a.untilEntry('NotReady');
          const { passed, output } = await a.check();
          assert.match(output, /^NotReady IMEXStopped/);
          assert.equal(passed, false);

          for (const pod of [a, b]) pod.signal('SIGTERM');
          for (const pod of [a, b]) assert.equal((await until(() => pod.exit, 'the daemon to exit')).code, 0);
          assert.deepEqual(await domain.entries(), []);
        });
      });
    }
  }
});
