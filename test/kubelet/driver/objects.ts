// The objects that the driver's chart installs, and those that its controller makes for a domain.
import { DRIVER_NAMESPACE } from '../../../sim/control-plane/driver.ts';
import { daemonSet } from '../../cluster/deploy/driver-objects.ts';
import { DRIVER } from './names.ts';

const apiVersion = 'resource.k8s.io/v1';

export const DEVICE_CLASSES = ['daemon', 'channel'].map((type) => ({
  apiVersion,
  kind: 'DeviceClass',
  metadata: { name: `compute-domain-${type}` },
  spec: { selectors: [{ cel: { expression: `device.attributes["${DRIVER}"].type == "${type}"` } }] },
}));

function claimTemplate(type: string, metadata: object, parameters: object) {
  const requests = [{ name: type, exactly: { deviceClassName: `compute-domain-${type}` } }];
  const devices = { requests, config: [{ opaque: { driver: DRIVER, parameters } }] };
  return { apiVersion, kind: 'ResourceClaimTemplate', metadata, spec: { spec: { devices } } };
}

const FIELDS = {
  NODE_NAME: 'spec.nodeName',
  POD_UID: 'metadata.uid',
  POD_NAME: 'metadata.name',
  POD_NAMESPACE: 'metadata.namespace',
};

export function domainObjects({ metadata: { uid, name, namespace }, spec }, image: string) {
  const daemons = daemonSet(uid);
  daemons.spec.template.spec.resourceClaims[0].resourceClaimTemplateName = uid;
  daemons.spec.template.spec.containers[0].image = image;
  daemons.metadata.namespace = DRIVER_NAMESPACE;
  daemons.spec.template.spec.containers[0].env.push(
    ...Object.entries(FIELDS).map(([variable, fieldPath]) => ({
      name: variable,
      valueFrom: { fieldRef: { fieldPath } },
    })),
    { name: 'MAX_NODES_PER_IMEX_DOMAIN', value: '18' },
    { name: 'FEATURE_GATES', value: 'ComputeDomainCliques=true,IMEXDaemonsWithDNSNames=true,' },
  );
  return [
    claimTemplate('daemon', { name: uid, namespace: DRIVER_NAMESPACE }, { uid, name, namespace }),
    claimTemplate('channel', { name: spec.channel.resourceClaimTemplate.name, namespace }, { uid }),
    daemons,
  ];
}
