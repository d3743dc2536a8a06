import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { DAEMON } from '../../../sim/cluster/pod.ts';
import { Hopeless, until } from '../../../sim/until.ts';

const running = new Set();

/** Starts the built command, with no more of the environment than it is given. */
export function start(kubeconfig, args, env = {}, program = DAEMON) {
  const child = spawn(program, args, { env: { PATH: process.env.PATH, KUBECONFIG: kubeconfig, ...env } });
  running.add(child);
  const command = {
    child,
    stdout: '',
    stderr: '',
    code: undefined,
    describe: () => `${args.join(' ')}: exit ${command.code}\nstdout:\n${command.stdout}\nstderr:\n${command.stderr}`,
    /** Waits for output that has not been waited for yet, and fails if the command ends first. */
    async prints(stream, pattern) {
      const match = await until(
        () => {
          const found = pattern.exec(command[stream].slice(read[stream]));
          if (!found && command.code !== undefined) throw new Hopeless('the command has ended');
          return found;
        },
        `${pattern} on ${stream}`,
        { describe: command.describe },
      );
      read[stream] += match.index + match[0].length;
    },
    async exits(code) {
      await until(() => command.code !== undefined, 'the command to end', {
        describe: command.describe,
        intervalMs: 10,
      });
      assert.equal(command.code, code, command.describe());
      return command;
    },
  };
  const read = { stdout: 0, stderr: 0 };
  for (const stream of ['stdout', 'stderr'])
    child[stream].setEncoding('utf8').on('data', (text) => (command[stream] += text));
  void once(child, 'close').then(([code, signal]) => {
    command.code = code ?? signal;
    running.delete(child);
  });
  return command;
}

/** What the command shows on a terminal of 100 by 30. */
export async function onTerminal(kubeconfig, args, env) {
  const line = `stty cols 100 rows 30; '${DAEMON}' ${args.join(' ')}`;
  return (await start(kubeconfig, ['-qec', line, '/dev/null'], env, 'script').exits(0)).stdout.replaceAll('\r', '');
}

export async function json(kubeconfig, args, code = 0) {
  return JSON.parse((await start(kubeconfig, [...args, '-o', 'json']).exits(code)).stdout);
}

/** `node Reason` for each finding, with `-` for those about no node. */
export function findings(list) {
  return list.map(({ node, reason }) => `${node ?? '-'} ${reason}`);
}

export function endCommands() {
  for (const child of running) child.kill('SIGKILL');
}
