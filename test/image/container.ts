import {
  chmodSync,
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import type { Domain } from '../../sim/cluster/domain.ts';
import { stockVariables } from '../../sim/cluster/pod-spec.ts';
import type { Pod } from '../../sim/cluster/pod.ts';
import { DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { hostAndPort } from '../../sim/host/claims.ts';
import { Program } from '../../sim/host/program.ts';
import { sharedInstallation } from '../../sim/imex/install.ts';

const ENTER = fileURLToPath(new URL('enter-image.sh', import.meta.url));
export const STOCK_COMMAND = ['compute-domain-daemon', '-v', '4'];

export interface Image {
  root: string;
  config: { Env: string[] };
}

/** A pod's container on the image's files, with the mounts of the kubelet and of CDI, and no path setting of ours. */
export class Container {
  readonly pod: Pod;
  readonly terminationLog: string;
  /** The host's folder that the container sees as /run/test. */
  readonly shared: string;
  readonly #domain: Domain;
  readonly #image: Image;
  readonly #account: string;
  #program!: Program;

  constructor(image: Image, domain: Domain, pod: Pod) {
    this.pod = pod;
    this.#domain = domain;
    this.#image = image;
    this.shared = pod.imex.env.SIM_IMEX_DIR;
    this.terminationLog = join(dirname(pod.logFile), 'termination-log');
    this.#account = join(dirname(pod.logFile), 'account');
    writeFileSync(this.terminationLog, '');
    mkdirSync(this.#account);
    for (const name of ['token', 'ca.crt', 'namespace']) symlinkSync(`..data/${name}`, join(this.#account, name));
    this.projectToken(readFileSync(pod.credentials.tokenFile, 'utf8'));
  }

  /** As the kubelet does it: a new folder, and one rename of the link to it. */
  projectToken(token: string) {
    const version = mkdtempSync(join(this.#account, '..version-'));
    chmodSync(version, 0o755);
    writeFileSync(join(version, 'token'), token);
    writeFileSync(join(version, 'namespace'), DRIVER_NAMESPACE);
    copyFileSync(this.#domain.plane.caFile, join(version, 'ca.crt'));
    symlinkSync(basename(version), join(this.#account, '..next'));
    renameSync(join(this.#account, '..next'), join(this.#account, '..data'));
  }

  start(env: Record<string, string> = {}, command = [...STOCK_COMMAND, 'run']) {
    const { pod } = this;
    const { bin } = sharedInstallation();
    const server = new URL(this.#domain.plane.server);
    const mounts = [
      // /var/run is a link to /run.
      [this.#account, '/run/secrets/kubernetes.io/serviceaccount'],
      [pod.hostsFile, '/etc/hosts'],
      [this.terminationLog, '/dev/termination-log'],
      [pod.configDir, '/imexd'],
      [join(bin, 'nvidia-imex'), '/usr/bin/nvidia-imex'],
      [join(bin, 'nvidia-imex-ctl'), '/usr/bin/nvidia-imex-ctl'],
      [this.shared, '/run/test'],
    ];
    const variables = Object.entries({
      ...stockVariables(this.#domain, pod),
      KUBERNETES_SERVICE_HOST: server.hostname,
      KUBERNETES_SERVICE_PORT: server.port,
      // The containers share this machine's network.
      HTTP_ENDPOINT: hostAndPort(pod.address, this.#domain.ports.http),
      SIM_IMEX_DIR: '/run/test',
      SIM_IMEX_ADDRESS: pod.address,
      ...env,
    }).map(([name, value]) => `${name}=${value}`);
    const namespaces = ['--pid', '--mount', '--fork', '--kill-child'];
    const inside = [...this.#cleanEnvironment(), ...variables, ...command];
    this.#program = new Program(
      'unshare',
      [...namespaces, ENTER, this.#image.root, ...mounts.flat(), '--', ...inside],
      pod.logFile,
    );
  }

  /** The number by which this machine knows the container's PID 1. */
  get init(): number {
    const { pid } = this.#program;
    const [child] = /\d+/.exec(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8'))!;
    return Number(child);
  }

  get exit() {
    return this.#program.exit;
  }

  /** As `kubectl exec` and the exec probes do. */
  exec(...command: string[]) {
    const enter = [`--target=${this.init}`, '--pid', '--mount', '--root', '--wd'];
    return execa('nsenter', [...enter, ...this.#cleanEnvironment(), ...command], { reject: false, all: true });
  }

  check() {
    return this.exec(...STOCK_COMMAND, 'check');
  }

  /** A file of the container's own /proc. */
  proc(path: string): string {
    return `/proc/${this.init}/root/proc/${path}`;
  }

  kill() {
    return this.#program.kill();
  }

  #cleanEnvironment() {
    return ['/usr/bin/env', '-i', ...this.#image.config.Env];
  }
}
