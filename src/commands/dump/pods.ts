import { basename } from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { extract } from 'tar-stream';
import { ApiError, type KubeClient } from '../../kube/client.ts';
import { execInPod } from '../../kube/exec.ts';
import { resourcePath, type Pod } from '../../kube/objects.ts';
import { LARGEST_FILE, MISSING_FILE, type Archive } from './archive.ts';

/** The container, and the command in it. */
export const DAEMON = 'compute-domain-daemon';
const LOG_LINES = '20000';
const MOST_BYTES_FROM_A_POD = 4 * LARGEST_FILE;
const MOST_FILES_FROM_A_POD = 32;
/** Below this, a second Node could have the kernel end the container, and IMEX with it. */
const LEAST_MEMORY_LIMIT = 256 * 1024 * 1024;
const STOCK_FILES = { 'imexd.cfg': '/imexd/imexd.cfg', 'nodes.cfg': '/imexd/nodes.cfg', hosts: '/etc/hosts' };

function folderOf({ metadata, spec }: Pod): string {
  return `nodes/${spec?.nodeName || 'unscheduled'}/${metadata?.name}`;
}

function apiPathOf({ metadata }: Pod): string {
  return resourcePath('v1', 'pods', metadata?.namespace, metadata?.name);
}

/** The log of each container that has started, and that of its run before. */
export async function collectLogs(archive: Archive, client: KubeClient, pod: Pod): Promise<void> {
  const collect = (container: string, previous: boolean): Promise<void> => {
    const query = new URLSearchParams({ container, previous: `${previous}`, timestamps: 'true', tailLines: LOG_LINES });
    return archive.collectEnd(`${folderOf(pod)}/${container}${previous ? '.previous' : ''}.log`, (onText, signal) =>
      client.stream({ verb: 'get', path: `${apiPathOf(pod)}/log?${query}`, signal }, onText),
    );
  };
  const statuses = [...(pod.status?.initContainerStatuses ?? []), ...(pod.status?.containerStatuses ?? [])];
  const containers = [...(pod.spec?.initContainers ?? []), ...(pod.spec?.containers ?? [])];
  await Promise.all(
    containers.flatMap(({ name }) => {
      const ranBefore = statuses.find((status) => status.name === name)?.lastState?.terminated;
      return ranBefore ? [collect(name, false), collect(name, true)] : [collect(name, false)];
    }),
  );
}

/**
 * The daemon's own `dump --local`, which needs no port and takes secrets out before they leave the pod. Where that
 * cannot be had, as much as a daemon without that command gives: its view by HTTP, and its files by `cat`.
 */
export async function collectDaemon(archive: Archive, client: KubeClient, pod: Pod): Promise<void> {
  const folder = folderOf(pod);
  const container = pod.spec?.containers.find(({ name }) => name === DAEMON);
  const where = {
    namespace: pod.metadata?.namespace ?? '',
    pod: pod.metadata?.name ?? '',
    container: DAEMON,
  };
  const exec = (command: string[], signal: AbortSignal): Promise<Buffer> =>
    execInPod(client, { ...where, command, mostBytes: MOST_BYTES_FROM_A_POD, signal });

  let canExec = false;
  const files = await archive.attempt(`${folder}: dump --local`, async (signal) => {
    try {
      const limit = container?.resources?.limits?.['memory'] ?? pod.spec?.resources?.limits?.['memory'];
      if (limit && bytesOf(limit) < LEAST_MEMORY_LIMIT) {
        throw new Error(`it is not run within a memory limit of ${limit}, where it could cost IMEX its life`);
      }
      return await unpack(await exec([DAEMON, 'dump', '--local', '--file', '-'], signal));
    } catch (error) {
      canExec = !(error instanceof ApiError || signal.aborted);
      throw error;
    }
  });
  for (const [name, text] of files ?? []) {
    if (name !== MISSING_FILE) await archive.add(`${folder}/${name}`, text);
    else for (const line of text.split('\n', MOST_FILES_FROM_A_POD).filter(Boolean)) archive.miss(folder, line);
  }
  if (files) return;

  const endpoint = container?.env?.findLast(({ name }) => name === 'HTTP_ENDPOINT');
  const port = endpoint ? /:(\d+)$/.exec(endpoint.value ?? '')?.[1] : '8080';
  await Promise.all([
    port &&
      archive.collect(`${folder}/view.json`, async (signal) => {
        let body = '';
        await client.stream({ verb: 'get', path: `${apiPathOf(pod)}:${port}/proxy/status`, signal }, (chunk) => {
          body += chunk;
          if (body.length > LARGEST_FILE) throw new Error('the answer is too long to be a view');
        });
        return JSON.parse(body);
      }),
    ...Object.entries(canExec ? STOCK_FILES : {}).map(([name, path]) =>
      archive.collect(`${folder}/${name}`, async (signal) => String(await exec(['cat', path], signal))),
    ),
  ]);
}

/** The files of a pod's archive, by their last names. */
async function unpack(archive: Buffer): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  const entries = extract();
  entries.end(await promisify(gunzip)(archive, { maxOutputLength: MOST_BYTES_FROM_A_POD }));
  for await (const entry of entries) {
    if (files.size >= MOST_FILES_FROM_A_POD) throw new Error('its archive has too many files');
    files.set(basename(entry.header.name), await readText(entry));
  }
  return files;
}

/** A quantity as the API server writes it, such as `128Mi` or `1G`. */
function bytesOf(quantity: string): number {
  const [, amount, prefix, binary] = /^(.*?)(?:([mkKMGTPE])(i)?)?$/.exec(quantity) ?? [];
  const power = prefix === 'm' ? -1 : prefix ? 'KMGTPE'.indexOf(prefix.toUpperCase()) + 1 : 0;
  return Number(amount) * (binary ? 1024 : 1000) ** power;
}
