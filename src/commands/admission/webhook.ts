// The mutating webhook. The chart's matchConditions choose the DaemonSets, and its ConfigMap says what to change.
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import type { KubeClient } from '../../kube/client.ts';
import { resourcePath, type KubeObject } from '../../kube/objects.ts';
import { InputError } from '../../text/input-error.ts';
import { formatSize, MIB, parseJson } from '../../text/limits.ts';
import { Troubles, type Log } from '../../text/log.ts';
import { messageOf, quoted } from '../../text/printable.ts';
import { createLog } from '../../text/stderr-log.ts';
import type { ClusterFlags } from '../cluster-flags.ts';
import { connect } from '../connect.ts';
import { changedSpec, readCanary, readChanges, type DaemonSet } from './changes.ts';

/** The review of a daemon DaemonSet has about 15 KiB. */
const MAX_REVIEW_BYTES = MIB;
const MAX_REVIEW_VALUES = 20_000;
const MAX_CONNECTIONS = 64;
/** The API server waits this long for a webhook. */
const REQUEST_TIMEOUT_MS = 10_000;
/** Two replicas, their successors in a rollout, and some that have restarted. */
const MAX_CERTIFICATES = 8;
const PUBLISH_PERIOD_MS = 5000;
const PEM = /-----BEGIN [A-Z ]+-----[\w+/=\n]+-----END [A-Z ]+-----\n/g;

interface WebhookFlags extends ClusterFlags {
  listenHost?: string;
  listenPort: string;
}

interface Review {
  uid: string;
  object: DaemonSet;
}

interface WebhookConfiguration extends KubeObject {
  webhooks: { clientConfig: { caBundle?: string } }[];
}

export async function serveWebhook(flags: WebhookFlags): Promise<never> {
  const port = Number(flags.listenPort);
  if (!Number.isInteger(port) || port < 1 || port > 65_535) {
    throw new InputError(`--listen-port: ${quoted(flags.listenPort)} is not a port: give one from 1 to 65535`);
  }
  const log = createLog({ format: 'text', verbosity: 4 });
  const { client, namespace } = await connect(flags);
  const { key, cert } = await makeCertificate(`compute-domain-daemon-webhook.${namespace}.svc`);

  const limits = { requestTimeout: REQUEST_TIMEOUT_MS, handshakeTimeout: REQUEST_TIMEOUT_MS };
  const server = createServer({ key, cert, ...limits }, (request, response) => {
    readReview(request).then(
      async (review) => {
        const verdict = { uid: review.uid, ...(await judge(client, namespace, review, log)) };
        response.setHeader('content-type', 'application/json');
        response.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: verdict }));
      },
      (error: unknown) => response.writeHead(400, { connection: 'close' }).end(`${messageOf(error)}\n`),
    );
  });
  server.maxConnections = MAX_CONNECTIONS;

  const troubles = new Troubles(log, 'CertificateNotPublished');
  for (;;) {
    const failure = await publish(client, `compute-domain-daemon-${namespace}`, cert).then(() => undefined, messageOf);
    troubles.set([failure]);
    // The open port makes the pod Ready, so it waits until the API server can trust us.
    if (!failure && !server.listening) {
      await once(server.listen(port, flags.listenHost), 'listening');
      log.info('Serving', `the webhook serves on port ${port}`);
    }
    await sleep(PUBLISH_PERIOD_MS);
  }
}

/** A key that never leaves this process, so there is no Secret to keep, and a certificate that outlasts the process. */
async function makeCertificate(host: string): Promise<{ key: string; cert: string }> {
  const keyFlags = '-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout -'.split(' ');
  const extensions = ['-addext', `subjectAltName=DNS:${host}`, '-addext', 'basicConstraints=CA:FALSE'];
  const { stdout } = await execa`openssl req -x509 -days 3650 -subj /CN=webhook ${keyFlags} ${extensions}`;
  const [key = '', cert = ''] = `${stdout}\n`.match(PEM) ?? [];
  return { key, cert };
}

/** Adds our certificate to those that the API server trusts, unless it is there. Applying the chart can remove it. */
async function publish(client: KubeClient, name: string, certificate: string): Promise<void> {
  const path = resourcePath('admissionregistration.k8s.io/v1', 'mutatingwebhookconfigurations', undefined, name);
  const { metadata, webhooks } = await client.request<WebhookConfiguration>({ verb: 'get', path });
  const additions = webhooks.flatMap(({ clientConfig }, at) => {
    const trusted: string[] = atob(clientConfig.caBundle ?? '').match(PEM) ?? [];
    if (trusted.includes(certificate)) return [];
    const value = btoa([...trusted, certificate].slice(-MAX_CERTIFICATES).join(''));
    return { op: 'add', path: `/webhooks/${at}/clientConfig/caBundle`, value };
  });
  if (additions.length === 0) return;
  const unchanged = { op: 'replace', path: '/metadata/resourceVersion', value: metadata?.resourceVersion };
  await client.request({ verb: 'patch', path, patchType: 'json', body: [unchanged, ...additions] });
}

/** The API server states the length of each review. */
async function readReview(request: IncomingMessage): Promise<Review> {
  if (!(Number(request.headers['content-length']) <= MAX_REVIEW_BYTES)) {
    throw new InputError(`a review needs a Content-Length of at most ${formatSize(MAX_REVIEW_BYTES)}`);
  }
  const limits = { maxLength: MAX_REVIEW_BYTES, maxValues: MAX_REVIEW_VALUES };
  const body = parseJson(await text(request), 'the review', limits) as { request?: Partial<Review> } | null;
  const { uid, object } = body?.request ?? {};
  if (typeof uid !== 'string' || !object) throw new InputError('the review has no request with a uid and an object');
  return { uid, object };
}

/** Reads everything afresh, so that an upgrade takes effect at once, and no cache can miss a canary's domain. */
async function judge(client: KubeClient, namespace: string, { object }: Review, log: Log): Promise<object> {
  try {
    const changes = await readChanges(client, namespace);
    const isChosen = await readCanary(client, changes);
    if (!isChosen(object)) return { allowed: true };
    const patch = JSON.stringify([{ op: 'replace', path: '/spec', value: changedSpec(object, changes) }]);
    log.info('Changed', `the DaemonSet ${quoted(String(object.metadata?.name))} gets this daemon`);
    return { allowed: true, patchType: 'JSONPatch', patch: Buffer.from(patch).toString('base64') };
  } catch (error) {
    log.warn('Refused', messageOf(error));
    return { allowed: false, status: { code: 500, message: messageOf(error) } };
  }
}
