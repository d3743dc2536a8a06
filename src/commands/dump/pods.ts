import { ApiError, type KubeClient } from '../../kube/client.ts';
import { execInPod } from '../../kube/exec.ts';
import { resourcePath, type Pod } from '../../kube/objects.ts';
import { CATALOGUE } from '../../settings/catalogue.ts';
import { runtimeFiles } from '../../supervisor/runtime-files.ts';
import { parseJson } from '../../text/limits.ts';
import { MAX_FILE_BYTES, type Archive } from './archive.ts';

/** The name of the daemon's container. */
export const DAEMON = 'compute-domain-daemon';
const LOG_LINES = '20000';

/** The driver's Go daemon has these too. */
const IMEX_FILES = { 'imexd.cfg': '/imexd/imexd.cfg', 'nodes.cfg': '/imexd/nodes.cfg', hosts: '/etc/hosts' };

/**
 * Prints the supervisor's view, or its record if it serves no HTTP. It asks from inside the pod, because the chart's
 * NetworkPolicy keeps the API server's proxy out. The image has no HTTP client, but bash can open a socket.
 */
const PRINT_VIEW = `
  endpoint=\${HTTP_ENDPOINT-:8080}
  host=\${endpoint%:*}; host=\${host#[}; host=\${host%]}
  if [ -n "$endpoint" ] && exec 3<>"/dev/tcp/\${host:-localhost}/\${endpoint##*:}"; then
    printf 'GET /status HTTP/1.0\\r\\n\\r\\n' >&3
    timeout 3 sed '1,/^\\r$/d' <&3 | grep . && exit
  fi
  cat "${runtimeFiles(`\${RUNTIME_DIR:-${CATALOGUE.runtimeDir.fallback}}`).record}"`;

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
 * A daemon's view and IMEX's files. Whatever runs in the container shares IMEX's memory limit, so this starts only a
 * shell and `cat` there, and never a second Node.
 */
export async function collectDaemon(archive: Archive, client: KubeClient, pod: Pod): Promise<void> {
  const folder = folderOf(pod);
  const where = { namespace: pod.metadata?.namespace ?? '', pod: pod.metadata?.name ?? '', container: DAEMON };
  let reachable = true;
  const exec = async (command: string[], signal: AbortSignal): Promise<string> => {
    signal.addEventListener('abort', () => (reachable = false));
    try {
      return String(await execInPod(client, { ...where, command, mostBytes: MAX_FILE_BYTES, signal }));
    } catch (error) {
      if (error instanceof ApiError) reachable = false;
      throw error;
    }
  };

  await archive.collect(`${folder}/view.json`, async (signal) => {
    const text = await exec(['bash', '-c', PRINT_VIEW], signal);
    return parseJson(text, 'the view', { maxLength: MAX_FILE_BYTES, maxValues: 200_000 }) as object;
  });
  // A refusal or a silent node is listed once, and not for each file.
  if (!reachable) return;
  await Promise.all(
    Object.entries(IMEX_FILES).map(([name, path]) =>
      archive.collect(`${folder}/${name}`, (signal) => exec(['cat', path], signal)),
    ),
  );
}
