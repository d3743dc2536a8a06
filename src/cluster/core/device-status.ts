import ipaddr from 'ipaddr.js';
import { canonicalAddress } from '../../text/address.ts';
import type { NodeView } from '../../supervisor/core/node-view.ts';
import { printable, shortened } from '../../text/printable.ts';

const DRIVER = 'compute-domain.nvidia.com';
const DAEMON_REQUEST = 'daemon';
const MAX_MESSAGE_LENGTH = 1000;

export interface DeviceKey {
  driver: string;
  pool: string;
  device: string;
  shareID?: string;
}

interface Condition {
  type: string;
  status: string;
  reason: string;
  message: string;
  lastTransitionTime: string;
}

/** An entry of a ResourceClaim's `status.devices`. */
export interface DeviceStatus extends DeviceKey {
  conditions?: Condition[] | null;
  data?: Record<string, unknown>;
  networkData?: Partial<NetworkData>;
}

export interface ClaimState {
  allocation?: { devices?: { results?: (DeviceKey & { request: string })[] } };
  reservedFor?: { uid: string }[];
  devices?: DeviceStatus[];
}

/** When the node last turned Ready or NotReady. */
export interface Transition {
  ready: boolean;
  at: string;
  /** False if the node was already so when this process started. */
  witnessed: boolean;
}

export function afterView(last: Transition | undefined, { ready, since }: NodeView): Transition {
  return last?.ready === ready ? last : { ready, at: wholeSeconds(since), witnessed: last !== undefined };
}

/** Kubernetes stores a time in whole seconds, and we compare ours with what it has stored. */
function wholeSeconds(time: string): string {
  return time.replace(/\.\d+Z$/, 'Z');
}

/** The daemon's device, unless the claim is not allocated or is reserved for other pods. */
export function ownDevice({ allocation, reservedFor }: ClaimState, podUid: string | undefined): DeviceKey | undefined {
  if (reservedFor?.length && !reservedFor.some(({ uid }) => uid === podUid)) return undefined;
  const results = allocation?.devices?.results?.filter(({ driver }) => driver === DRIVER) ?? [];
  const result = results.find(({ request }) => request === DAEMON_REQUEST) ?? results[0];
  return result && { driver: DRIVER, pool: result.pool, device: result.device, shareID: result.shareID };
}

export function storedStatus({ devices }: ClaimState, key: DeviceKey): DeviceStatus | undefined {
  const fields = ['driver', 'pool', 'device', 'shareID'] as const;
  return devices?.find((entry) => fields.every((field) => entry[field] === key[field]));
}

export function wantedStatus(
  key: DeviceKey,
  { reason, message, domain, index }: NodeView,
  transition: Transition,
  networkData: NetworkData,
  stored: DeviceStatus | undefined,
): DeviceStatus {
  const status = transition.ready ? 'True' : 'False';
  const before = readyCondition(stored);
  // A container that starts again and is still not ready has made no transition.
  const lastTransitionTime =
    !transition.witnessed && before?.status === status ? before.lastTransitionTime : transition.at;
  return {
    ...key,
    conditions: [
      { type: 'Ready', status, reason, message: shortened(printable(message), MAX_MESSAGE_LENGTH), lastTransitionTime },
    ],
    data: {
      domain: domain && { namespace: domain.namespace, name: domain.name, uid: domain.uid },
      clique: domain?.clique,
      index: index ?? undefined,
    },
    networkData,
  };
}

/** The JSON Patch that stores a device, or with `undefined` takes it out. Other writers' conditions on it stay. */
export function devicePatch(status: ClaimState, key: DeviceKey, device: DeviceStatus | undefined): object[] {
  const { devices } = status;
  const stored = storedStatus(status, key);
  if (!devices) return device ? [{ op: 'add', path: '/status/devices', value: [device] }] : [];
  if (!stored) return device ? [{ op: 'add', path: '/status/devices/-', value: device }] : [];
  const path = `/status/devices/${devices.indexOf(stored)}`;
  const conditions = [
    ...(device?.conditions ?? []),
    ...(stored.conditions ?? []).filter(({ type }) => type !== 'Ready'),
  ];
  return [
    conditions.length > 0 ? { op: 'replace', path, value: { ...key, ...device, conditions } } : { op: 'remove', path },
  ];
}

/** Other writers may have added conditions of their own to the entry. */
export function isUpToDate(stored: DeviceStatus | undefined, wanted: DeviceStatus): boolean {
  const [had, wants] = [stored, wanted].map((entry) => [readyCondition(entry), entry?.data, entry?.networkData]);
  return matches(had, wants);
}

function readyCondition(entry: DeviceStatus | undefined): Condition | undefined {
  return entry?.conditions?.find(({ type }) => type === 'Ready');
}

/** Compares the fields that `wanted` names, since the others are not ours. An `undefined` one must be absent. */
function matches(stored: unknown, wanted: unknown): boolean {
  if (typeof wanted !== 'object' || wanted === null) return stored === wanted;
  if (typeof stored !== 'object' || stored === null) return false;
  if (Array.isArray(wanted) && (stored as unknown[]).length !== wanted.length) return false;
  return Object.entries(wanted).every(([key, value]) => matches((stored as Record<string, unknown>)[key], value));
}

/** The API server's limit. */
const MAX_ADDRESSES = 16;
const NO_HARDWARE = '00:00:00:00:00:00';

export interface NetworkData {
  interfaceName: string | undefined;
  ips: string[];
  hardwareAddress: string | undefined;
}

/** As `os.networkInterfaces()` gives them. */
export type Interfaces = Record<string, { cidr: string | null; mac: string }[] | undefined>;

interface Link {
  name: string;
  mac: string;
  address: string;
  bits: number;
}

/** Describes the interface that has the pod's first address: the one that IMEX uses. */
export function networkData(podAddresses: string[], interfaces: Interfaces): NetworkData {
  const links = Object.entries(interfaces).flatMap(([name, assigned = []]) =>
    assigned.flatMap(({ cidr, mac }): Link[] => {
      const [text = '', bits] = cidr?.split('/') ?? [];
      const address = canonicalAddress(text);
      return address ? [{ name, mac, address, bits: Number(bits) }] : [];
    }),
  );
  const linkOf = (address: string): Link | undefined =>
    links.find((link) => link.address === address) ?? links.find((link) => inSubnet(address, link));

  const given = podAddresses.flatMap((address) => canonicalAddress(address) ?? []);
  const own = given[0] === undefined ? undefined : linkOf(given[0]);
  // The kubelet may publish the other family's address late, or not at all.
  const further = links.filter(({ name, address }) => name === own?.name && reachesOtherHosts(address));
  const ips = [...new Set([...given, ...further.map(({ address }) => address)])]
    .slice(0, MAX_ADDRESSES)
    .map((address) => `${address}/${linkOf(address)?.bits ?? (address.includes(':') ? 128 : 32)}`);
  return { interfaceName: own?.name, ips, hardwareAddress: own?.mac === NO_HARDWARE ? undefined : own?.mac };
}

function inSubnet(address: string, link: Link): boolean {
  const [one, other] = [ipaddr.parse(address), ipaddr.parse(link.address)];
  return one.kind() === other.kind() && one.match(other, link.bits);
}

function reachesOtherHosts(address: string): boolean {
  return !['linkLocal', 'loopback'].includes(ipaddr.parse(address).range());
}
