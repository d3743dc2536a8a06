import { join } from 'node:path';
import { execaSync } from 'execa';

/** Paths of PEM files. */
export interface Certificate {
  cert: string;
  key: string;
}

export interface CertificateRequest {
  subject?: string;
  /** Without one, the certificate signs itself. */
  issuer?: Certificate;
  /** Makes it a server's, for names such as `DNS:localhost` and `IP:127.0.0.1`. Any other can issue certificates. */
  serves?: string[];
}

/** Needs `openssl` 3. */
export function issueCertificate(folder: string, name: string, request: CertificateRequest = {}): Certificate {
  const { subject = `/CN=${name}`, issuer, serves } = request;
  const [cert, key] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
  execaSync('openssl', [
    ...'req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1'.split(' '),
    '-subj',
    subject,
    '-out',
    cert,
    '-keyout',
    key,
    ...(issuer ? ['-CA', issuer.cert, '-CAkey', issuer.key] : []),
    ...(serves ? ['-addext', 'basicConstraints=CA:FALSE', '-addext', `subjectAltName=${serves.join()}`] : []),
  ]);
  return { cert, key };
}
