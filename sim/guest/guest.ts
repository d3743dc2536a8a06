import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { lastLines } from '../host/program.ts';
import { reapGroup, temporaryFolder } from '../host/reaper.ts';
import { Hopeless, until } from '../until.ts';
import type { DebianDisk } from './disks.ts';

/** The processor is emulated, and so some twenty times slower. */
const DEADLINE_MS = 900_000;

export interface GuestOptions {
  disk: DebianDisk;
  /** The host name. */
  name: string;
  memoryMb?: number;
  /** Raw images, which appear as /dev/vdb and so on. */
  drives?: string[];
  /** Without a network device among these, the guest has none. */
  qemuArgs?: string[];
  /** Its output goes into the error of a failed script or wait. */
  describeScript?: string;
}

export interface Guest {
  pid: number;
  /** Runs a script as root under `sh -e`. Scripts take turns. */
  attempt(script: string): Promise<{ passed: boolean; output: string }>;
  /** The same, but a failure throws. */
  run(script: string): Promise<string>;
  /** Runs a script until it passes, and returns that output. */
  until(script: string): Promise<string>;
  powerOff(): void;
}

function qemuArguments(
  { disk, name, memoryMb = 2048, drives = [], qemuArgs = [] }: GuestOptions,
  log: string,
): string[] {
  const slow = 'systemd.default_timeout_start_sec=900 systemd.default_device_timeout_sec=900';
  return [
    '-accel tcg -cpu qemu64 -nodefaults -display none -no-reboot -snapshot -device virtio-rng-pci'.split(' '),
    ['-m', String(memoryMb), '-kernel', disk.kernel, '-initrd', disk.initrd],
    ['-append', `root=/dev/vda rw console=ttyS0 panic=-1 mitigations=off systemd.hostname=${name} ${slow}`],
    [disk.root, ...drives].flatMap((file) => ['-drive', `file=${file},format=raw,if=virtio`]),
    ['-serial', `file:${log}`, '-chardev', 'stdio,id=shell,signal=off'],
    ['-device', 'virtio-serial-pci', '-device', 'virtserialport,chardev=shell,name=shell'],
    qemuArgs,
  ].flat();
}

/** What the guest writes to its disks is thrown away. It cannot outlive this process. */
export async function bootGuest(options: GuestOptions): Promise<Guest> {
  const { name, describeScript = 'journalctl --no-pager -n 60' } = options;
  const consoleLog = join(temporaryFolder('console'), 'log');
  const qemu = spawn('qemu-system-x86_64', qemuArguments(options, consoleLog), {
    detached: true,
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const pid = Number(qemu.pid);
  const forget = reapGroup(pid);
  const answers: string[] = [];
  createInterface({ input: qemu.stdout }).on('line', (line) => answers.push(line));
  // A write to a guest that has ended fails the wait for its answer.
  qemu.stdin.on('error', () => {});

  function answer(what: string): Promise<string> {
    const next = (): string | undefined => {
      if (qemu.exitCode !== null || qemu.signalCode !== null) throw new Hopeless('QEMU has ended');
      return answers.shift();
    };
    return until(next, what, { timeoutMs: DEADLINE_MS, describe: () => lastLines(consoleLog, 30) });
  }

  let turn: Promise<unknown> = Promise.resolve();
  const attempt: Guest['attempt'] = (script) => {
    const result = turn.then(async () => {
      qemu.stdin.write(`${Buffer.from(script).toString('base64')}\n`);
      const [code, output = ''] = (await answer(`${name} to run: ${script.slice(0, 2000)}`)).split(' ');
      return { passed: code === '0', output: Buffer.from(output, 'base64').toString().trimEnd() };
    });
    turn = result;
    return result;
  };
  const describe = async (): Promise<string> => (await attempt(describeScript)).output;

  function powerOff(): void {
    qemu.kill('SIGKILL');
    forget();
  }
  await answer(`${name} to boot`).catch((error: unknown) => {
    powerOff();
    throw error;
  });
  return {
    pid,
    attempt,
    powerOff,
    async run(script) {
      const { passed, output } = await attempt(script);
      if (!passed) throw new Error(`This failed in ${name}: ${script}\n${output}\n${await describe()}`);
      return output;
    },
    async until(script) {
      let last = { passed: false, output: '' };
      await until(async () => (last = await attempt(script)).passed, script, {
        timeoutMs: DEADLINE_MS,
        intervalMs: 2000,
        describe: async () => `${last.output}\n${await describe()}`,
      });
      return last.output;
    },
  };
}
