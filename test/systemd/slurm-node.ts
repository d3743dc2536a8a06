import { copyFileSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { TestContext } from 'node:test';
import { fileURLToPath } from 'node:url';
import { Program, readIfPresent } from '../../sim/host/program.ts';
import { LAUNCHER, PlainHost } from '../cluster/plain-host/host.ts';

const beside = (path: string) => fileURLToPath(new URL(path, import.meta.url));

export const RACK_FILE = 'etc/nvidia-imex/rack_nodes';
export const NODES_FILE = 'etc/nvidia-imex/nodes_config.cfg';
export const RECOVERY_STATE = 'var/run/nvidia-imex/persist.dat';
export const ON_FABRIC = 'Fabric\nState : Completed\nStatus : Success\nClusterUUID : 6a130f54\n';

/**
 * Slurm's commands note each request, and print the file in `slurm/` that the test has written for it. They get no answer
 * to a request that matches the file `silent`, with the words and exit codes of Slurm 24.11, and refuse one that has a
 * file in `refused/`.
 */
const SLURM = `cd "$COMPUTE_DOMAIN_ROOT/slurm"
echo "\${0##*/} $*" >>requests
if [ -e silent ] && echo "$*" | grep -Eq -e "$(cat silent)"; then
  case "$*" in update\\ JobId* | requeue*) echo 'Unexpected message received for job 3' >&2; exit 1 ;; esac
  echo 'Socket timed out on send/recv operation' >&2
  [ "$*" = 'show topology' ]; exit
fi
[ ! -e "refused/$1" ] || { cat "refused/$1" >&2; exit 1; }
case "\${0##*/} $1" in 'scontrol show') cat "$2" ;; squeue*) cat queue ;; sinfo*) cat states ;; esac`;
const NOTED = 'echo "${0##*/} $*" >>"$COMPUTE_DOMAIN_ROOT/syslog"';
const PROGRAMS = {
  scontrol: SLURM,
  squeue: SLURM,
  scancel: SLURM,
  sinfo: SLURM,
  logger: NOTED,
  mount: NOTED,
  umount: NOTED,
  'nvidia-smi': 'cat "$COMPUTE_DOMAIN_ROOT/gpu"',
};

export type SlurmNode = Awaited<ReturnType<typeof slurmNode>>;

/** A plain host with the shipped unit and scripts. systemd and Slurm are stand-ins; test:vm has the real ones. */
export async function slurmNode(t: TestContext, name: string) {
  const host = await PlainHost.create(t);
  function write(path: string, text: string, mode = 0o644) {
    mkdirSync(dirname(host.path(path)), { recursive: true });
    writeFileSync(host.path(path), text, { mode });
  }
  for (const [program, text] of Object.entries(PROGRAMS))
    write(`usr/local/bin/${program}`, `#!/bin/sh\n${text}\n`, 0o755);
  copyFileSync(beside('systemctl'), host.path('usr/local/bin/systemctl'));
  copyFileSync(beside('../../systemd/compute-domain-daemon.service'), host.path('etc/compute-domain-daemon.service'));
  symlinkSync(LAUNCHER, host.path('bin/compute-domain-daemon'));
  write('gpu', ON_FABRIC);
  write('slurm/requests', '');
  write(NODES_FILE, '');
  Object.assign(host.env, { RUNTIME_DIR: host.path('run/daemon'), PROLOG_WAIT: '2m' });
  t.after(() => host.imex.pids().forEach((pid) => process.kill(pid, 'SIGKILL')));

  let runs = 0;
  async function runScript(script: string, job: number | string, variables: Record<string, string>) {
    const settings = Object.entries(host.env).map(([variable, value]) => `${variable}=${value}\n`);
    if (readIfPresent(host.path('etc/default/compute-domain-daemon')) !== settings.join('')) {
      write('etc/default/compute-domain-daemon', settings.join(''));
    }
    const output = `output-${runs++}`;
    // As from Slurm, there is no PATH.
    const program = new Program(beside(`../../systemd/slurm/${script}`), [], host.path(output), {
      COMPUTE_DOMAIN_ROOT: host.folder,
      SLURM_JOB_ID: String(job),
      SLURMD_NODENAME: name,
      ...variables,
    });
    t.after(() => program.kill());
    const { code } = await program.exited;
    return { code, output: host.read(output) };
  }
  return {
    name,
    host,
    write,
    requests: () => host.read('slurm/requests'),
    verdict: () => JSON.parse(host.read('run/compute-domain-prolog/verdict.json')),
    remove: (path: string) => rmSync(host.path(path), { recursive: true }),
    prolog: (job: number | string, nodes: string, more = {}) =>
      runScript('prolog', job, { SLURM_JOB_NODELIST: nodes, SLURM_JOB_GPUS: '0', ...more }),
    epilog: (job: number) => runScript('epilog', job, {}),
  };
}

/** Nodes `tray-1` and so on, each with a rack file that gives all their addresses. */
export async function slurmRack(t: TestContext, size: number, env: Record<string, string> = {}) {
  const nodes: SlurmNode[] = [];
  for (let number = 1; number <= size; number++) nodes.push(await slurmNode(t, `tray-${number}`));
  for (const node of nodes) {
    node.write(RACK_FILE, nodes.map(({ name, host }) => `${name} ${host.address}\n`).join(''));
    Object.assign(node.host.env, env);
  }
  return nodes;
}
