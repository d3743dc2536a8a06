// Each names a node, and means the newest pod there.
import type { PodOptions } from '../../cluster/pod.ts';
import { until } from '../../until.ts';
import { parseWords, type Commands } from '../command.ts';

const FIELDS = ['name', 'uid', 'address', 'pid', 'url', 'configDir', 'hostsFile', 'runtimeDir', 'logFile'] as const;

export const commands: Commands = {
  /** `add-pods NODE... [option=value...] [VARIABLE=value...]`, with the options of `PodOptions`. */
  async 'add-pods'({ domain }, ...words) {
    const { names, options } = parseWords<PodOptions>(words);
    await domain.addPods(names, options);
  },
  pod({ domain }, node, name) {
    const field = FIELDS.find((candidate) => candidate === name);
    if (!field) throw new Error(`A pod has no ${name}; it has ${FIELDS.join(', ')}`);
    return domain.pod(node)[field];
  },
  start: ({ domain }, node) => domain.pod(node).start(),
  /** To the supervisors alone, all in one instant. */
  signal: ({ domain }, signal, ...nodes) => nodes.forEach((node) => domain.pod(node).signal(signal as NodeJS.Signals)),
  'kill-container': ({ domain }, node) => domain.pod(node).kill(),
  'power-off': ({ domain }, node, ...words) => domain.pod(node).powerOff(parseWords<object>(words).options),
  'power-on': ({ domain }, node) => domain.pod(node).powerOn(),
  'publish-address': ({ domain }, node) => domain.pod(node).kubelet.publishAddress(),
  /** Waits for the supervisor to end, and prints its exit code or the signal that killed it. */
  async 'wait-exit'({ domain }, node) {
    const { code, signal } = await until(() => domain.pod(node).exit, `the daemon of ${node} to exit`);
    return signal ?? code;
  },
  running: ({ domain }, node) => domain.pod(node).running,
  log: ({ domain }, node) => domain.pod(node).log(),
  /** `check NODE [FLAG...]` runs the daemon's `check`, and fails if it does. */
  async check({ domain }, node, ...flags) {
    const { passed, output } = await domain.pod(node).check(...flags);
    if (!passed) throw new Error(output);
    return output;
  },
  /** Prints the HTTP status, then the body. */
  async get({ domain }, node, path) {
    const { status, body } = await domain.pod(node).get(path);
    return [status, body];
  },
};
