import { PODS } from '../../../sim/cluster/objects.ts';
import { DRIVER_NAMESPACE } from '../../../sim/control-plane/driver.ts';
import { until } from '../../../sim/until.ts';

export const DRIVER = 'compute-domain.nvidia.com';

/** The rights that the chart gives beyond the stock role. */
export const applyOptionalRole = (plane) =>
  plane.grant('optional', [
    { apiGroups: ['resource.k8s.io'], resources: ['resourceclaims'], verbs: ['list', 'watch'] },
    { apiGroups: ['resource.k8s.io'], resources: ['resourceclaims/status'], verbs: ['patch'] },
    { apiGroups: [''], resources: ['events'], verbs: ['create', 'patch'] },
    { apiGroups: [''], resources: ['nodes'], verbs: ['patch'] },
  ]);

/** A pod's status may name only claims that its spec has, and the spec cannot be changed later. */
export function putClaimInPodSpecs(plane) {
  const request = plane.request.bind(plane);
  const resourceClaims = [{ name: 'compute-domain-daemon', resourceClaimTemplateName: 'daemon' }];
  plane.request = (method, path, body, type) =>
    request(
      method,
      path,
      method === 'POST' && path === PODS ? { ...body, spec: { ...body.spec, resourceClaims } } : body,
      type,
    );
}

/** Does for a pod what the claim controller and the scheduler would. The claim starts out unallocated. */
export async function giveClaim(plane, pod, version = 'v1') {
  const claims = `/apis/resource.k8s.io/${version}/namespaces/${DRIVER_NAMESPACE}/resourceclaims`;
  const path = `${claims}/${pod.name}`;
  const request = version === 'v1beta1' ? { deviceClassName: 'any' } : { exactly: { deviceClassName: 'any' } };
  const requests = ['daemon', 'other'].map((name) => ({ name, ...request }));
  await plane.request('POST', claims, { metadata: { name: pod.name }, spec: { devices: { requests } } });
  const resourceClaimStatuses = [{ name: 'compute-domain-daemon', resourceClaimName: pod.name }];
  await plane.request('PATCH', `${PODS}/${pod.name}/status`, { status: { resourceClaimStatuses } });

  const key = { driver: DRIVER, pool: pod.nodeName, device: 'daemon-0' };
  const read = () => plane.request('GET', path);
  const devices = async () => (await read()).status?.devices ?? [];
  const own = async () => (await devices()).find(({ device }) => device === key.device);
  return {
    key,
    path,
    read,
    devices,
    own,
    allocate(others = []) {
      const results = [...others.map((other) => ({ request: 'other', ...other })), { request: 'daemon', ...key }];
      const reservedFor = [{ resource: 'pods', name: pod.name, uid: pod.uid }];
      return plane.request('PATCH', `${path}/status`, {
        status: { allocation: { devices: { results } }, reservedFor },
      });
    },
    applyAs(manager, device) {
      const object = { apiVersion: `resource.k8s.io/${version}`, kind: 'ResourceClaim', status: { devices: [device] } };
      const url = `${path}/status?fieldManager=${manager}&force=true`;
      return plane.request('PATCH', url, object, 'application/apply-patch+yaml');
    },
    /** Resolves to the Ready condition. */
    untilReason: (reason) =>
      until(
        async () => (await own())?.conditions.find((found) => found.type === 'Ready' && found.reason === reason),
        `the claim of ${pod.nodeName} to say ${reason}`,
        { intervalMs: 150, describe: async () => JSON.stringify(await devices()) },
      ),
  };
}
