import { readdirSync } from 'node:fs';
import { Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent, type AgentOptions } from 'node:https';
import { connect, type NetConnectOpts, type Socket } from 'node:net';
import { delimiter, join } from 'node:path';
import { createSecureContext, rootCertificates, type SecureContextOptions } from 'node:tls';
import { MIB } from '../text/limits.ts';
import { readBytesSync } from '../text/read-file.ts';

/** How long a new connection has to finish its handshake, and how long an unused one is kept. */
export const CONNECTION_TIMEOUT_MS = 10_000;
/** For a kubeconfig, a token, a key or a bundle of certificates. */
export const MAX_CREDENTIAL_BYTES = 16 * MIB;
const CONNECTION_TRIES = 3;

/** Where Debian, Red Hat, SUSE and Alpine keep their certificates. */
const SYSTEM_FOLDERS = ['/etc/ssl/certs', '/etc/pki/tls/certs'];
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** For every agent. Without a `ca`, the system's certificates are trusted. */
export function agentOptions({ ca, cert, key }: SecureContextOptions): AgentOptions {
  return {
    keepAlive: true,
    timeout: CONNECTION_TIMEOUT_MS,
    // Go trusts any certificate that it is given, where OpenSSL wants a chain that ends in a root.
    secureContext: createSecureContext({ ca: ca ?? systemCertificates(), cert, key, allowPartialTrustChain: true }),
  };
}

/** An agent that reaches the server without a proxy, and keeps no connection from one of the reserved local ports. */
export function directAgent(server: URL, options: AgentOptions, reservedPorts: readonly number[] = []): HttpAgent {
  const agent = server.protocol === 'https:' ? new HttpsAgent(options) : new HttpAgent(options);
  const startTls = agent instanceof HttpsAgent ? agent.createConnection.bind(agent) : undefined;
  agent.createConnection = (target, done) => {
    connectAvoiding(reservedPorts, target as NetConnectOpts)
      .then((socket) => startTls?.({ ...target, socket } as typeof target) ?? socket)
      .then((socket) => done?.(null, socket), done as (error: Error) => void);
    return undefined;
  };
  return agent;
}

/** The kernel chooses the local port, and nobody can listen on that port for as long as the connection lasts. */
async function connectAvoiding(reservedPorts: readonly number[], target: NetConnectOpts): Promise<Socket> {
  for (let tries = 0; tries < CONNECTION_TRIES; tries += 1) {
    const socket = await new Promise<Socket>((resolve, reject) => {
      const opening = connect(target);
      const giveUp = (): void => void opening.destroy(new Error(`silent for ${CONNECTION_TIMEOUT_MS / 1000} s`));
      opening.on('error', reject).on('timeout', giveUp);
      opening.on('connect', () => resolve(opening.off('timeout', giveUp).setTimeout(0)));
    });
    if (!reservedPorts.includes(socket.localPort ?? 0)) return socket;
    // After an ordinary close, the port would stay taken for another minute.
    socket.resetAndDestroy();
  }
  throw new Error(`the kernel offers no local port but the reserved ones, ${reservedPorts.join(' and ')}`);
}

/** Those that kubectl trusts, and those that Node does. Node 20 has no call that gives the first. */
function systemCertificates(): string[] {
  const { SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS } = process.env;
  const folders = SSL_CERT_DIR ? SSL_CERT_DIR.split(delimiter) : SYSTEM_FOLDERS;
  const files = folders.flatMap((folder) => orNone(() => readdirSync(folder).map((name) => join(folder, name))));
  const found = [SSL_CERT_FILE, NODE_EXTRA_CA_CERTS, ...files].flatMap((file = '') =>
    orNone(() => readBytesSync(file, MAX_CREDENTIAL_BYTES).toString().match(CERTIFICATE) ?? []),
  );
  return [...new Set([...found, ...rootCertificates])];
}

function orNone(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}
