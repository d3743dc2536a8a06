import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { claimAddress } from '../../../sim/host/claims.ts';
import { Program, readIfPresent } from '../../../sim/host/program.ts';
import { temporaryFolder } from '../../../sim/host/reaper.ts';
import { SimulatedImex } from '../../../sim/imex/imex.ts';
import { copyNode } from '../../../sim/node.ts';
import { until } from '../../../sim/until.ts';

export const LAUNCHER = fileURLToPath(new URL('../../../bin/compute-domain-daemon', import.meta.url));
export const OWN_HOSTS_LINES = '127.0.0.1\tlocalhost\n# kept by the site\n';

/** Stands in for the system's resolver, so that no test asks DNS. It answers from files that the test writes. */
const GETENT = `#!/bin/sh
echo "$2" >>"$NAMES/.asked"
[ -e "$NAMES/$2" ] || exit 2
[ -s "$NAMES/$2" ] || exec sleep 600
cat "$NAMES/$2"
`;

const NOBODY = 65_534;

interface Hooks {
  after(hook: () => unknown): void;
}

/** One plain host: the built daemon with folders and a loopback address of its own, and a simulated IMEX. */
export class PlainHost {
  /** The installation that this host's commands run. */
  launcher = LAUNCHER;
  readonly folder = temporaryFolder('host');
  readonly peersFile = this.path('etc/peers');
  readonly address: string;
  readonly imex: SimulatedImex;
  readonly env: Record<string, string>;
  daemon: Program | undefined;
  /** The words before each command of this host. */
  #entrance: string[] = [];

  /** The host is powered off when the test ends. */
  static async create(test: Hooks, env: Record<string, string> = {}) {
    const host = new PlainHost(await claimAddress(), env);
    test.after(() => host.daemon?.kill());
    return host;
  }

  constructor(address: string, env: Record<string, string>) {
    this.address = address;
    this.imex = new SimulatedImex(this.path('imex'), address);
    for (const name of ['etc', 'bin', 'names']) mkdirSync(this.path(name));
    writeFileSync(this.path('bin/getent'), GETENT, { mode: 0o755 });
    writeFileSync(this.path('etc/hosts'), OWN_HOSTS_LINES);
    writeFileSync(this.path('etc/config.cfg'), 'LOG_LEVEL=4\nSERVER_PORT=50000\n');
    this.env = {
      ...this.imex.env,
      PATH: `${this.path('bin')}:${this.imex.env.PATH}`,
      NAMES: this.path('names'),
      PEERS_FILE: this.peersFile,
      PEER_NAMES: 'scoped',
      COMPUTE_DOMAIN_ROOT: this.folder,
      NODE_ADDRESS: address,
      HOST_IMEX_CONFIG: this.path('etc/config.cfg'),
      HOSTS_FILE: this.path('etc/hosts'),
      RUNTIME_DIR: this.path('run'),
      HTTP_ENDPOINT: '',
      ...env,
    };
  }

  path(name: string) {
    return join(this.folder, name);
  }

  read(name: string) {
    return readFileSync(this.path(name), 'utf8');
  }

  log() {
    return readIfPresent(this.path('log'));
  }

  /** Saves the peers file by a rename. */
  list(...lines: string[]) {
    writeFileSync(`${this.peersFile}~`, lines.map((line) => `${line}\n`).join(''));
    renameSync(`${this.peersFile}~`, this.peersFile);
  }

  /** With no address, a look-up of the name hangs. */
  name(name: string, ...addresses: string[]) {
    writeFileSync(this.path('names/.draft'), addresses.map((address) => `${address} STREAM ${name}\n`).join(''));
    renameSync(this.path('names/.draft'), this.path(`names/${name}`));
  }

  start(...flags: string[]) {
    const [program = '', ...args] = [...this.#entrance, this.launcher, ...flags, 'run'];
    return (this.daemon = new Program(program, args, this.path('log'), this.env));
  }

  /**
   * Makes this host's `etc` folder its /etc, with no DNS, and gives it a network of its own that has only loopback.
   * `setUp` is run there first.
   */
  async isolate(test: Hooks, setUp = 'true') {
    const { userArgs, enterArgs } =
      process.getuid?.() === 0
        ? { userArgs: [], enterArgs: [] }
        : { userArgs: ['--map-root-user'], enterArgs: ['--user', '--preserve-credentials'] };
    writeFileSync(this.path('etc/nsswitch.conf'), 'hosts: files\n');
    const script = `set -e; mount --bind "$0/etc" /etc; ip link set lo up; ${setUp}; touch "$0/isolated"; exec sleep infinity`;
    const args = [...userArgs, '--mount', '--net', 'sh', '-c', script, this.folder];
    const holder = new Program('unshare', args, this.path('log'));
    test.after(() => holder.kill());
    await this.until(() => existsSync(this.path('isolated')), 'namespaces of its own');
    this.#entrance = ['nsenter', ...enterArgs, '--mount', '--net', '--target', `${holder.pid}`];
  }

  /** Root is bound by neither file modes nor a limit on processes, so from now on this host's commands run as nobody. */
  async dropPrivileges() {
    if (process.getuid?.() !== 0) return;
    const programs = this.imex.env.PATH?.split(':')[0] ?? '';
    // Node and the checkout may be in root's home.
    await copyNode(this.folder);
    await execa('chmod', ['a+rx', dirname(programs)]);
    await execa('chown', ['-R', `${NOBODY}`, this.folder]);
    this.#entrance = ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'];
  }

  /** Starts with this list, and waits until IMEX is ready with it. */
  async startWith(...lines: string[]) {
    this.list(...lines);
    this.start();
    await this.untilReady();
  }

  /** Under a keeper, this is not the daemon's first process. */
  supervisorPid() {
    return Number.parseInt(this.read('run/supervisor'));
  }

  async stop() {
    this.daemon?.signal('SIGTERM');
    return this.until(() => this.daemon?.exit, 'the daemon to end');
  }

  command(...args: string[]) {
    return this.exec(this.launcher, ...args);
  }

  /** Runs any program on this host. */
  exec(...words: string[]) {
    const [program = '', ...args] = [...this.#entrance, ...words];
    return execa(program, args, { env: this.env, extendEnv: false, reject: false, timeout: 90_000 });
  }

  /** IMEX's addresses by index, up to the last filled slot, with `-` for an empty one. */
  known() {
    const slots = (this.imex.view()?.addresses ?? []).map((address) => (address === '127.0.0.2' ? '-' : address));
    return slots.slice(0, slots.findLastIndex((slot) => slot !== '-') + 1);
  }

  until<T>(condition: () => T | Promise<T>, what: string) {
    return until(condition, what, { describe: () => `${this.log()}\n${this.imex.describe()}` });
  }

  untilReady() {
    return this.until(async () => (await this.command('check')).exitCode === 0, 'check to pass');
  }

  untilKnown(...addresses: string[]) {
    return this.until(() => this.known().join() === addresses.join(), `IMEX to know ${addresses.join(' ')}`);
  }

  untilLogged(text: string) {
    return this.until(() => this.log().includes(text), `the log to say: ${text}`);
  }
}
