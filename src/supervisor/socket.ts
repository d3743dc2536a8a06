// RUNTIME_DIR/socket serves the HTTP routes to commands on this node, with or without an HTTP port.
import { closeSync, existsSync, openSync, rmSync } from 'node:fs';
import { get, type IncomingMessage, type Server } from 'node:http';
import { basename } from 'node:path';
import type { FreshMatrix, NodeView } from './core/node-view.ts';
import { MATRIX_DEADLINE_MS, SOCKET_DEADLINE_MS } from '../timing.ts';
import { MIB, parseJson } from '../text/limits.ts';
import { Troubles, type Log } from '../text/log.ts';
import { messageOf } from '../text/printable.ts';
import { createRouteServer, type Routes } from './http.ts';
import { unwritable } from '../imex/replace-file.ts';
import { runtimeFiles } from './runtime-files.ts';

const REOPEN_GAP_MS = 5000;
/** Above the largest matrix that a supervisor passes on. */
const MAX_ANSWER = { maxLength: 32 * MIB, maxValues: 2_000_000 };

/** A socket's address holds only 107 bytes, so it goes through a descriptor of the folder. */
function shortAddress(runtimeDir: string): { address: string; release: () => void } {
  const folder = openSync(runtimeDir, 'r');
  const address = `/proc/self/fd/${folder}/${basename(runtimeFiles(runtimeDir).socket)}`;
  return { address, release: () => closeSync(folder) };
}

/** Listens, and does so again if the socket could not be made or is removed. */
export function serveSocket(runtimeDir: string, reply: Routes, log: Log): { isOpen(): boolean; close(): void } {
  const path = runtimeFiles(runtimeDir).socket;
  const troubles = new Troubles(log, 'SocketUnavailable');
  const warn = (error: unknown): void =>
    void troubles.set([`${unwritable(path, error).message}, so commands on this node cannot ask the supervisor`]);
  let open: { server: Server; release: () => void } | undefined;
  const close = (): void => {
    open?.server.close();
    open?.release();
    open = undefined;
  };
  const isOpen = (): boolean => open?.server.listening === true && existsSync(path);
  const ensure = (): void => {
    if (isOpen()) return;
    try {
      close();
      rmSync(path, { force: true });
      const { address, release } = shortAddress(runtimeDir);
      open = { server: createRouteServer(reply).on('error', warn), release };
      // Whoever may read the state file may ask.
      open.server.listen({ path: address, readableAll: true, writableAll: true }, () => troubles.set([]));
    } catch (error) {
      warn(error);
    }
  };
  ensure();
  setInterval(ensure, REOPEN_GAP_MS);
  return { isOpen, close };
}

/** The running supervisor's view. Rejects, with the system's `code` if there is one, when none answers in time. */
export function askSupervisor(runtimeDir: string): Promise<NodeView> {
  return ask(runtimeDir, '/status', SOCKET_DEADLINE_MS);
}

/** Has the supervisor run `nvidia-imex-ctl -N`, or shares the query that is in flight. Rejects as `askSupervisor` does. */
export function askMatrix(
  runtimeDir: string,
  deadlineMs = MATRIX_DEADLINE_MS + SOCKET_DEADLINE_MS,
): Promise<FreshMatrix> {
  return ask(runtimeDir, '/matrix', Math.ceil(deadlineMs));
}

/** The routes of the HTTP port, and one that costs a query and is therefore kept from the network. */
export function socketRoutes(loop: { freshMatrix(): Promise<FreshMatrix> }, others: Routes): Routes {
  return async (request) => {
    if (request.method !== 'GET' || request.url !== '/matrix') return others(request);
    return { code: 200, type: 'application/json', body: JSON.stringify(await loop.freshMatrix()) };
  };
}

async function ask<Body>(runtimeDir: string, path: string, deadlineMs: number): Promise<Body> {
  let release: (() => void) | undefined;
  try {
    const short = shortAddress(runtimeDir);
    release = short.release;
    const request = {
      socketPath: short.address,
      path,
      agent: false,
      signal: AbortSignal.timeout(deadlineMs),
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => get(request, resolve).on('error', reject));
    let text = '';
    for await (const chunk of response.setEncoding('utf8')) {
      text += chunk;
      if (text.length > MAX_ANSWER.maxLength) break;
    }
    return parseJson(text, 'what it sends', MAX_ANSWER) as Body;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const why = code === 'ABORT_ERR' ? `none within ${Math.round(deadlineMs / 1000)} s` : (code ?? messageOf(error));
    throw Object.assign(new Error(`${runtimeFiles(runtimeDir).socket} gives no answer (${why})`), { code });
  } finally {
    release?.();
  }
}
