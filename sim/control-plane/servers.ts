import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { cpSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { claimPort, hostAndPort } from '../host/claims.ts';
import { lastLines, Program } from '../host/program.ts';
import { Hopeless, until } from '../until.ts';
import { Api } from './api.ts';
import { auditFlags } from './audit.ts';
import type { Binaries } from './binaries.ts';

/** The processes of one control plane. */
export class Servers {
  readonly url: string;
  readonly caFile: string;
  readonly adminToken = randomBytes(24).toString('hex');
  readonly #binaries: Binaries;
  readonly #folder: string;
  readonly #apiServerFlags: string[];
  #etcd = { clients: '', peers: '' };
  readonly #running = new Map<string, Program>();

  constructor(binaries: Binaries, folder: string, host: string, port: number, flags: string[]) {
    this.#binaries = binaries;
    this.#folder = folder;
    this.url = `https://${hostAndPort(host, port)}`;
    // The API server makes this certificate itself, and keeps it across restarts.
    this.caFile = join(folder, 'apiserver.crt');

    const signingKey = join(folder, 'service-account.key');
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    writeFileSync(signingKey, privateKey.export({ type: 'sec1', format: 'pem' }), { mode: 0o600 });
    const tokens = join(folder, 'tokens.csv');
    writeFileSync(tokens, `${this.adminToken},admin,admin,system:masters\n`, { mode: 0o600 });

    this.#apiServerFlags = [
      `--bind-address=${host}`,
      `--advertise-address=${host}`,
      `--secure-port=${port}`,
      `--cert-dir=${folder}`,
      // The reconciler refuses to advertise a loopback address.
      '--endpoint-reconciler-type=none',
      `--service-cluster-ip-range=${host.includes(':') ? 'fd00:96::/112' : '10.96.0.0/24'}`,
      `--token-auth-file=${tokens}`,
      '--authorization-mode=RBAC',
      '--service-account-issuer=https://kubernetes.default.svc',
      `--service-account-key-file=${signingKey}`,
      `--service-account-signing-key-file=${signingKey}`,
      // No controller gives each namespace its default account.
      ...(flags.includes('--enable-admission-plugins=ServiceAccount')
        ? []
        : ['--disable-admission-plugins=ServiceAccount']),
      '--allow-privileged=true',
      ...auditFlags(folder),
      ...flags,
    ];
  }

  async startEtcd(through?: (url: string) => Promise<string>): Promise<void> {
    const clients = `http://127.0.0.1:${await claimPort()}`;
    const peers = `http://127.0.0.1:${await claimPort()}`;
    this.#apiServerFlags.push(`--etcd-servers=${(await through?.(clients)) ?? clients}`);
    this.#etcd = { clients, peers };
    await this.#runEtcd();
  }

  backUpEtcd(): void {
    const etcd = this.#running.get(this.#binaries.etcd);
    etcd?.signal('SIGSTOP');
    cpSync(join(this.#folder, 'etcd'), join(this.#folder, 'etcd-backup'), { recursive: true });
    etcd?.signal('SIGCONT');
  }

  async restoreEtcd(): Promise<void> {
    await this.stopApiServer();
    await this.#running.get(this.#binaries.etcd)?.kill();
    rmSync(join(this.#folder, 'etcd'), { recursive: true });
    renameSync(join(this.#folder, 'etcd-backup'), join(this.#folder, 'etcd'));
    await this.#runEtcd();
    await this.startApiServer();
  }

  async #runEtcd(): Promise<void> {
    const { clients, peers } = this.#etcd;
    const flags = [
      `--data-dir=${join(this.#folder, 'etcd')}`,
      `--listen-client-urls=${clients}`,
      `--advertise-client-urls=${clients}`,
      `--listen-peer-urls=${peers}`,
      `--initial-advertise-peer-urls=${peers}`,
      `--initial-cluster=default=${peers}`,
    ];
    // As variables, because an etcd that lacks one of these ignores it, where it would refuse the flag.
    const env = { ETCD_UNSAFE_NO_FSYNC: 'true', ETCD_UNSUPPORTED_ARCH: process.arch };
    const healthy = async (): Promise<boolean> =>
      (await fetch(`${clients}/health`, { signal: AbortSignal.timeout(5000) })).ok;
    await this.#start(this.#binaries.etcd, flags, healthy, env);
  }

  async startApiServer(): Promise<void> {
    await this.#start(this.#binaries.apiServer, this.#apiServerFlags, async () => {
      const api = this.connect();
      return api.request('GET', '/readyz').finally(() => api.close());
    });
  }

  async stopApiServer(): Promise<void> {
    await this.#running.get(this.#binaries.apiServer)?.kill();
  }

  async startGarbageCollector(file: string, kubeconfig: string, collecting: () => Promise<unknown>): Promise<void> {
    const controllers = '--controllers=garbagecollector,podgc';
    await this.#start(
      file,
      [`--kubeconfig=${kubeconfig}`, controllers, '--leader-elect=false', '--secure-port=0'],
      collecting,
    );
  }

  connect(): Api {
    return new Api(this.url, readFileSync(this.caFile, 'utf8'), this.adminToken);
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#running.values()].map((program) => program.kill()));
  }

  async #start(
    file: string,
    flags: string[],
    ready: () => Promise<unknown>,
    env: NodeJS.ProcessEnv = {},
  ): Promise<void> {
    const name = basename(file);
    const log = join(this.#folder, `${name}.log`);
    await this.#running.get(file)?.kill();
    // Collecting garbage less often saves the servers much of the CPU that they take to start.
    const program = new Program(file, flags, log, { GOGC: '400', ...env });
    this.#running.set(file, program);
    const serving = (): Promise<unknown> => {
      if (program.exit) throw new Hopeless(`it exited with ${program.exit.signal ?? program.exit.code}`);
      return ready();
    };
    await until(serving, `${name} to serve`, {
      timeoutMs: 180_000,
      intervalMs: 100,
      describe: () => lastLines(log, 20),
    });
  }
}
