import { copyFileSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { TestContext } from 'node:test';
import { fileURLToPath } from 'node:url';
import { Program, readIfPresent } from '../../sim/host/program.ts';
import { LAUNCHER, PlainHost } from '../cluster/plain-host/host.ts';

const beside = (path: string) => fileURLToPath(new URL(path, import.meta.url));

export const CHANNEL = 'dev/nvidia-caps-imex-channels/channel0';
export const RACK_FILE = 'etc/nvidia-imex/rack_nodes';
export const RECOVERY_STATE = 'var/run/nvidia-imex/persist.dat';

/** Slurm's commands print a file that the test has written, and fail without it. */
const PROGRAMS = {
  scontrol: 'if [ "$2" = hostnames ]; then echo "$3" | tr , "\\n"; else cat "$COMPUTE_DOMAIN_ROOT/slurm/$2"; fi',
  squeue: 'cat "$COMPUTE_DOMAIN_ROOT/slurm/queue"',
  logger: 'echo "$*" >>"$COMPUTE_DOMAIN_ROOT/syslog"',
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
  write(CHANNEL, '');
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
    const program = new Program(beside(`${node.scripts}/${script}`), [], host.path(output), {
      COMPUTE_DOMAIN_ROOT: host.folder,
      SLURM_JOB_ID: String(job),
      SLURMD_NODENAME: name,
      ...variables,
    });
    t.after(() => program.kill());
    const { code } = await program.exited;
    return { code, output: host.read(output) };
  }
  const node = {
    name,
    host,
    write,
    scripts: '../../systemd/slurm',
    remove: (path: string) => rmSync(host.path(path), { recursive: true }),
    prolog: (job: number | string, nodes: string, more = {}) =>
      runScript('prolog', job, { SLURM_JOB_NODELIST: nodes, ...more }),
    epilog: (job: number) => runScript('epilog', job, {}),
  };
  return node;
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
