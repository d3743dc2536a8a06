// The driver's objects, cut down to the names and fields on which deploy/ relies.
import { DOMAIN_LABEL, SERVICE_ACCOUNT } from '../../../sim/control-plane/driver.ts';

export const STOCK_IMAGE = 'driver:stock';
export const STATIC_LABEL = 'resource.nvidia.com/computeDomainDaemonSet';

export const containerOf = ({ spec }) =>
  spec.template.spec.containers.find(({ name }) => name === 'compute-domain-daemon');

/** The variables that have a value of their own. */
export const variablesOf = (daemonSet) =>
  Object.fromEntries(
    containerOf(daemonSet).env.flatMap(({ name, value, valueFrom }) => (valueFrom ? [] : [[name, value ?? '']])),
  );

export function daemonSet(uid: string, labels: object = { [DOMAIN_LABEL]: uid }) {
  const command = ['compute-domain-daemon', '-v', '$(LOG_VERBOSITY)'];
  const probe = (periodSeconds, failureThreshold) => ({
    exec: { command: [...command, 'check'] },
    timeoutSeconds: 10,
    periodSeconds,
    failureThreshold,
  });
  const container = {
    name: 'compute-domain-daemon',
    image: STOCK_IMAGE,
    command: [...command, 'run'],
    env: [
      { name: 'LOG_VERBOSITY', value: '4' },
      { name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } },
    ],
    resources: { claims: [{ name: 'compute-domain-daemon' }] },
    startupProbe: probe(1, 1200),
    readinessProbe: probe(10, 1),
    livenessProbe: probe(60, 20),
  };
  const spec = {
    serviceAccountName: SERVICE_ACCOUNT,
    nodeSelector: labels,
    tolerations: [{ operator: 'Exists' }],
    resourceClaims: [{ name: 'compute-domain-daemon', resourceClaimTemplateName: 'daemon' }],
    containers: [container],
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name: `computedomain-daemon-${uid}`, labels },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

/** As the controller makes it for a ComputeDomainDaemonSet whose spec has this image. */
export function staticDaemonSet(uid: string, image: string) {
  const object = daemonSet(uid, { [STATIC_LABEL]: uid });
  containerOf(object).image = image;
  return { ...object, spec: { ...object.spec, updateStrategy: { type: 'OnDelete' } } };
}
