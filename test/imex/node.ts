// A node for the IMEX under test. It uses nothing but what the real program offers: files, signals and its command.
import { accessSync, constants, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { execa } from 'execa';
import { claimAddress, claimPort } from '../../sim/host/claims.ts';
import { lastLines, Program } from '../../sim/host/program.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { sharedInstallation } from '../../sim/imex/install.ts';
import { until } from '../../sim/until.ts';

export const REAL_IMEX = process.env.REAL_IMEX && resolve(process.env.REAL_IMEX);
export const EMPTY_SLOT = '127.0.0.2';
/** The real IMEX may retry a peer only after 125 s. */
export const DEADLINE_MS = REAL_IMEX ? 300_000 : 60_000;

const IMEX = REAL_IMEX || join(sharedInstallation().bin, 'nvidia-imex');

/** The real programs read /etc/hosts and keep state in /run, so each gets its own in a mount namespace. */
const ISOLATE = `unshare --map-root-user --mount sh -ec 'mount --bind "$HOSTS_FILE" /etc/hosts; mount -t tmpfs run /run; exec "$@"' sh`;

export async function requirePrograms() {
  if (!REAL_IMEX) return;
  for (const file of [IMEX, `${IMEX}-ctl`]) {
    try {
      accessSync(file, constants.X_OK);
    } catch {
      throw new Error(`REAL_IMEX: ${file} cannot be run. Give the path of nvidia-imex, with nvidia-imex-ctl beside it`);
    }
  }
  const { failed, stderr } = await execa('sh', ['-c', `${ISOLATE} true`], {
    env: { HOSTS_FILE: '/etc/hosts' },
    reject: false,
  });
  if (failed) throw new Error(`REAL_IMEX needs user and mount namespaces (${stderr}): run it as root`);
}

export class ImexNode {
  readonly folder = temporaryFolder('imex-node');
  readonly address: string;
  readonly env: Record<string, string>;
  program!: Program;
  readonly #rack: Rack;

  constructor(rack: Rack, address: string) {
    this.#rack = rack;
    this.address = address;
    mkdirSync(this.path('bin'));
    for (const [suffix, flag] of [
      ['', '--nogpu'],
      ['-ctl', ''],
    ]) {
      const script = `#!/bin/sh\nexec ${REAL_IMEX ? ISOLATE : ''} "$IMEX_UNDER_TEST${suffix}" "$@" ${flag}\n`;
      writeFileSync(this.path(`bin/nvidia-imex${suffix}`), script, { mode: 0o755 });
    }
    this.env = {
      PATH: `${this.path('bin')}:${dirname(process.execPath)}:${process.env.PATH}`,
      IMEX_UNDER_TEST: IMEX,
      HOSTS_FILE: this.path('hosts'),
    };
    this.configure();
    this.resolve([]);
  }

  path(name: string) {
    return join(this.folder, name);
  }

  /** The nodes share a machine, so each is bound to a loopback address of its own. */
  configure(settings: Record<string, string> = {}, name = 'config') {
    const config = {
      DAEMONIZE: 0,
      LOG_LEVEL: 4,
      LOG_FILE_NAME: '',
      STATS_FILE_NAME: this.path('stats'),
      BIND_INTERFACE_IP: this.address,
      SERVER_PORT: this.#rack.peerPort,
      IMEX_NODE_CONFIG_FILE: this.path('nodes'),
      IMEX_WAIT_FOR_QUORUM: 'RECOVERY',
      IMEX_NODE_DISCONNECTED_GRACE_TIME: -1,
      IMEX_CMD_ENABLED: 1,
      IMEX_CMD_BIND_INTERFACE_IP: this.address,
      IMEX_CMD_PORT: this.#rack.commandPort,
      ...settings,
    };
    const text = Object.entries(config)
      .map(([key, value]) => `${key}=${value}\n`)
      .join('');
    writeFileSync(this.path(name), text);
    return text;
  }

  list(entries: string[], name = 'nodes') {
    writeFileSync(this.path('draft'), entries.map((entry) => `${entry}\n`).join(''));
    renameSync(this.path('draft'), this.path(name));
  }

  /** Gives `slot-0`, `slot-1` and so on these addresses. */
  resolve(addresses: string[]) {
    const lines = addresses.map((address, index) => `${address} slot-${index}\n`);
    writeFileSync(this.path('hosts'), `127.0.0.1 localhost\n${lines.join('')}`);
  }

  /** As the daemon does in a pod: one name for each slot. */
  listSlots(addresses: string[]) {
    this.list(addresses.map((_, index) => `slot-${index}`));
    this.resolve(addresses);
  }

  run(file: string, args: string[], env: Record<string, string> = {}) {
    const program = new Program(file, args, this.path('log'), { ...this.env, ...env });
    this.#rack.test.after(() => program.kill());
    return program;
  }

  start(config = 'config') {
    return (this.program = this.run('nvidia-imex', ['-c', this.path(config)]));
  }

  /** With the nodes file that it has, or with slot names for these addresses. */
  async startReady(addresses?: string[]) {
    if (addresses) this.listSlots(addresses);
    this.start();
    await this.untilReady();
  }

  ctl(flags: string[], config = 'config', timeout = 60_000) {
    return execa('nvidia-imex-ctl', ['-c', this.path(config), ...flags], {
      env: this.env,
      extendEnv: false,
      reject: false,
      timeout,
      killSignal: 'SIGKILL',
    });
  }

  async domain(config?: string) {
    const { stdout, stderr } = await this.ctl(['-N', '-j'], config);
    writeFileSync(this.path('answer'), stdout + stderr);
    return JSON.parse(stdout.slice(stdout.indexOf('{'), stdout.lastIndexOf('}') + 1));
  }

  untilReady(config?: string) {
    return this.#rack.until(async () => (await this.ctl(['-q'], config)).stdout.trim() === 'READY', 'READY');
  }

  /** Resolves to the first answer to `-N -j` that meets the condition. */
  untilDomain(condition: (domain) => unknown, what: string) {
    return this.#rack.until(() => this.domain().then((domain) => condition(domain) && domain), what);
  }

  untilConnection(own: number, peer: number, state: string) {
    return this.untilDomain(
      ({ nodes }) => nodes[own].connections[peer].status === state,
      `${own} to ${peer}: ${state}`,
    );
  }

  untilExit(program = this.program) {
    return this.#rack.until(() => program.exit, 'IMEX to end');
  }
}

/** Nodes with two ports in common, which end with the test. */
export class Rack {
  readonly nodes: ImexNode[] = [];
  readonly test;
  readonly peerPort: number;
  readonly commandPort: number;

  static async create(test, count: number) {
    const rack = new Rack(test, await claimPort(), await claimPort());
    while (rack.nodes.length < count) rack.nodes.push(new ImexNode(rack, await claimAddress()));
    return rack;
  }

  constructor(test, peerPort: number, commandPort: number) {
    this.test = test;
    this.peerPort = peerPort;
    this.commandPort = commandPort;
  }

  get addresses() {
    return this.nodes.map(({ address }) => address);
  }

  until<T>(condition: () => T | Promise<T>, what: string) {
    const describe = () =>
      this.nodes
        .map((node) => `--- ${node.address}\n${lastLines(node.path('log'), 15)}\n${lastLines(node.path('answer'), 60)}`)
        .join('\n');
    return until(condition, what, { timeoutMs: DEADLINE_MS, intervalMs: 200, describe });
  }
}
