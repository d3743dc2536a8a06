import WebSocket from 'ws';
import { messageOf, shortened } from '../text/printable.ts';
import { ApiError, parseReply, readRefusal, type KubeClient } from './client.ts';
import { resourcePath } from './objects.ts';

/** Every API server and container runtime speaks this one. The next adds only a way to close stdin. */
const PROTOCOL = 'v4.channel.k8s.io';
const [STDOUT, STDERR, STATUS] = [1, 2, 3];
const MAX_FRAMES = 100_000;

export interface ExecRequest {
  namespace: string;
  pod: string;
  container: string;
  command: readonly string[];
  /** More output than this is a failure. */
  mostBytes: number;
  signal: AbortSignal;
}

/**
 * Runs a command in a container, and resolves to its standard output. It rejects with an `ApiError` if the container
 * was not reached, and with a plain one if the command failed there.
 */
export async function execInPod(client: KubeClient, request: ExecRequest): Promise<Buffer> {
  const { namespace, pod, container, command, mostBytes, signal } = request;
  const query = new URLSearchParams({ container, stdout: 'true', stderr: 'true' });
  for (const word of command) query.append('command', word);
  const { url, agent, headers } = await client.endpoint(`${resourcePath('v1', 'pods', namespace, pod)}/exec?${query}`);
  signal.throwIfAborted();

  const socket = new WebSocket(url, PROTOCOL, { agent, headers, maxPayload: mostBytes });
  const frames: Buffer[] = [];
  let bytes = 0;
  await new Promise((resolve, reject) => {
    signal.addEventListener('abort', () => reject(signal.reason));
    socket.on('close', resolve);
    socket.on('error', (error) => reject(new ApiError(0, messageOf(error))));
    socket.on('unexpected-response', (_, response) => {
      readRefusal(response).then(reject, reject);
    });
    socket.on('message', (frame: Buffer) => {
      bytes += frame.length;
      if (bytes > mostBytes) reject(new Error(`${command[0]} printed more than ${mostBytes} bytes`));
      else if (frames.length === MAX_FRAMES) reject(new Error(`${command[0]} sent more than ${MAX_FRAMES} frames`));
      else frames.push(frame);
    });
  }).finally(() => socket.terminate());

  const channel = (number: number): Buffer =>
    Buffer.concat(frames.filter((frame) => frame[0] === number).map((frame) => frame.subarray(1)));
  if (channel(STATUS).length === 0) throw new ApiError(0, `the connection ended before ${command[0]} did`);
  const { status, message } = parseReply<{ status?: string; message?: string }>(
    channel(STATUS).toString(),
    `the status of ${command[0]}`,
    client.limits,
  );
  if (status === 'Success') return channel(STDOUT);
  throw new Error(shortened(channel(STDERR).toString().trim().split('\n').at(-1) || String(message), 400));
}
