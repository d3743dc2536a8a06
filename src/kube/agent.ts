import { readdirSync, readFileSync } from 'node:fs';
import type { AgentOptions } from 'node:https';
import { delimiter, join } from 'node:path';
import { createSecureContext, rootCertificates, type SecureContextOptions } from 'node:tls';

/** How long a connection has to show that somebody is at its other end, and how long it is then kept unused. */
export const SIGN_OF_LIFE_MS = 10_000;

/** Where Debian, Red Hat, SUSE and Alpine keep their certificates. */
const SYSTEM_FOLDERS = ['/etc/ssl/certs', '/etc/pki/tls/certs'];

/** For every agent. Without a `ca`, the system's certificates are trusted. */
export function agentOptions({ ca, cert, key }: SecureContextOptions): AgentOptions {
  return {
    keepAlive: true,
    timeout: SIGN_OF_LIFE_MS,
    // Go trusts any certificate that it is given, where OpenSSL wants a chain that ends in a root.
    secureContext: createSecureContext({ ca: ca ?? systemCertificates(), cert, key, allowPartialTrustChain: true }),
  };
}

/** Those that kubectl trusts, and those that Node does. Node 20 has no call that gives the first. */
function systemCertificates(): string[] {
  const { SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS } = process.env;
  const folders = SSL_CERT_DIR ? SSL_CERT_DIR.split(delimiter) : SYSTEM_FOLDERS;
  const files = folders.flatMap((folder) => orNone(() => readdirSync(folder).map((name) => join(folder, name))));
  const found = [SSL_CERT_FILE, NODE_EXTRA_CA_CERTS, ...files].flatMap((file = '') =>
    orNone(() => readFileSync(file, 'utf8').match(/-+BEGIN CERTIFICATE-+[^-]+-+END CERTIFICATE-+/g) ?? []),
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
