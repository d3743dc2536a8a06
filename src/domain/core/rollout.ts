// Whether a DaemonSet has been rolled out to every node that can run it.
import { currentPod, podTrouble, type PodFacts } from '../../cluster/core/pod.ts';
import { compareText, groupBy } from '../../text/grouping.ts';
import { counted } from '../../text/printable.ts';
import { notReady, type ExpectedCount, type Missing, type Readiness } from './readiness.ts';

export interface Taint {
  key: string;
  value?: string | undefined;
  effect: string;
}

export interface NodeFacts {
  name: string;
  labels: Readonly<Record<string, string>>;
  cordoned: boolean;
  taints: readonly Taint[];
  /** The status of its Ready condition. */
  ready: string | undefined;
}

interface Requirement {
  key: string;
  operator: string;
  values?: readonly string[];
}

interface Term {
  matchExpressions?: readonly Requirement[];
  matchFields?: readonly Requirement[];
}

interface Toleration {
  key?: string;
  operator?: string;
  value?: string;
  effect?: string;
}

/** The fields of a pod template that choose its nodes. */
export interface Scheduling {
  nodeName?: string;
  nodeSelector?: Readonly<Record<string, string>>;
  affinity?: { nodeAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: { nodeSelectorTerms: Term[] } } };
  tolerations?: readonly Toleration[];
  hostNetwork?: boolean;
}

const PREFIX = 'node.kubernetes.io/';
const OUTAGE_TAINTS = [`${PREFIX}not-ready`, `${PREFIX}unreachable`];
/** The DaemonSet controller lets each of its pods tolerate these with the effect NoSchedule. */
const ALWAYS_TOLERATED = ['disk-pressure', 'memory-pressure', 'pid-pressure', 'unschedulable'].map(
  (key) => PREFIX + key,
);

/** A DaemonSet and what belongs to it. */
export interface Rollout {
  deleting: boolean;
  generation: number;
  observedGeneration: number;
  desired: number;
  updated: number;
  /** The update strategy is OnDelete. */
  onDelete: boolean;
  scheduling: Scheduling;
  nodes: readonly NodeFacts[];
  /** Those that it controls. */
  pods: readonly PodFacts[];
  /** The nodes that have a ResourceSlice of the driver, if one was named. */
  slices: { driver: string; nodes: ReadonlySet<string> } | undefined;
}

/** Ready when the DaemonSet has finished updating, and enough usable nodes each have its pod Ready, and a slice. */
export function rolloutReadiness(rollout: Rollout | undefined, asked: number | undefined): Readiness {
  if (!rollout) return notReady(asked, [{ node: null, reason: 'NotFound', message: 'the DaemonSet does not exist' }]);
  const podsByNode = groupBy(rollout.pods, ({ node }) => node);
  const selected = rollout.nodes.filter((node) => selects(rollout.scheduling, node));
  const excluded: Missing[] = [];
  const lagging: Missing[] = [];
  for (const node of selected.sort((a, b) => compareText(a.name, b.name))) {
    const unusable = whyUnusable(rollout.scheduling, node);
    const why = unusable ?? whyLagging(node, podsByNode.get(node.name) ?? [], rollout.slices);
    if (why) (unusable ? excluded : lagging).push({ node: node.name, reason: why.reason, message: why.message });
  }

  const usable = selected.length - excluded.length;
  const readyNodes = usable - lagging.length;
  const expected = expectedCount(asked, usable);
  const overall = overallFindings(rollout, expected.count, usable);
  const ready = overall.length === 0 && readyNodes >= expected.count;
  const missing = ready ? [] : [...overall, ...lagging];
  return { ready, expected, readyNodes, cliques: null, connectivity: null, missing, excluded, notes: [] };
}

function expectedCount(asked: number | undefined, usable: number): ExpectedCount {
  if (asked !== undefined) return { count: asked, source: '--nodes' };
  return usable > 0 ? { count: usable, source: 'usable nodes' } : { count: 1, source: 'minimum' };
}

function overallFindings(rollout: Rollout, expected: number, usable: number): Missing[] {
  const { generation, observedGeneration, desired, updated } = rollout;
  const findings: Missing[] = [];
  const add = (reason: string, message: string): void => void findings.push({ node: null, reason, message });
  if (rollout.deleting) add('Deleting', 'the DaemonSet is being deleted');
  if (usable < expected) add('TooFewNodes', `the DaemonSet has ${counted(usable, 'usable node')}, not ${expected}`);
  if (observedGeneration < generation) {
    add('NotObserved', `the DaemonSet controller has not seen generation ${generation} yet`);
    // The counts are those of an older generation.
    return findings;
  }
  if (desired < expected) add('TooFewDesired', `the DaemonSet desires ${counted(desired, 'pod')}, not ${expected}`);
  if (updated < desired) {
    const hint = rollout.onDelete ? '; under OnDelete, an old pod stays until it is deleted' : '';
    add('Updating', `${updated} of ${counted(desired, 'pod')} up to date${hint}`);
  }
  return findings;
}

function whyLagging(
  node: NodeFacts,
  pods: readonly PodFacts[],
  slices: Rollout['slices'],
): Omit<Missing, 'node'> | undefined {
  // A dead node's pod goes on saying Ready until the node controller gets round to it.
  if (node.ready === 'False' || node.ready === 'Unknown') {
    return { reason: 'NodeNotReady', message: `the node is ${node.ready === 'False' ? 'not ready' : 'unreachable'}` };
  }
  const lack = whatIsLacking(pods, slices, node.name);
  const taint = outageTaint(node);
  return lack && taint ? { reason: 'NodeNotReady', message: `the node has the taint ${taint}; ${lack.message}` } : lack;
}

function whatIsLacking(
  pods: readonly PodFacts[],
  slices: Rollout['slices'],
  node: string,
): Omit<Missing, 'node'> | undefined {
  // In a surge the old pod is still Ready beside the new one, and only the new one counts.
  const pod = currentPod(pods);
  if (!pod) return { reason: 'NoPod', message: 'no pod of the DaemonSet' };
  const trouble = podTrouble(pod);
  if (trouble || !slices || slices.nodes.has(node)) return trouble;
  return { reason: 'NoResourceSlice', message: `no ResourceSlice of ${slices.driver}` };
}

export function selects(scheduling: Scheduling, node: NodeFacts): boolean {
  const label = (key: string): string | undefined => (Object.hasOwn(node.labels, key) ? node.labels[key] : undefined);
  const matches = ({ matchExpressions = [], matchFields = [] }: Term): boolean =>
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((requirement) => meets(label(requirement.key), requirement)) &&
    matchFields.every((requirement) => requirement.key === 'metadata.name' && meets(node.name, requirement));
  const required = scheduling.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return (
    (!scheduling.nodeName || scheduling.nodeName === node.name) &&
    Object.entries(scheduling.nodeSelector ?? {}).every(([key, value]) => label(key) === value) &&
    (!required || required.nodeSelectorTerms.some(matches))
  );
}

/** Why a selected node is not usable. A node that is merely down stays usable, so that it is waited for. */
export function whyUnusable(scheduling: Scheduling, node: NodeFacts): { reason: string; message: string } | undefined {
  if (node.cordoned) return { reason: 'Cordoned', message: 'the node is cordoned' };
  const taint = node.taints.find((candidate) => repels(candidate, scheduling));
  if (!taint) return undefined;
  const written = `${taint.key}${taint.value ? `=${taint.value}` : ''}:${taint.effect}`;
  return { reason: 'Tainted', message: `the taint ${written} is not tolerated` };
}

function outageTaint(node: NodeFacts): string | undefined {
  return node.taints.find(({ key }) => OUTAGE_TAINTS.includes(key))?.key;
}

function repels(taint: Taint, { tolerations = [], hostNetwork }: Scheduling): boolean {
  if (taint.effect === 'PreferNoSchedule' || OUTAGE_TAINTS.includes(taint.key)) return false;
  const added = ALWAYS_TOLERATED.includes(taint.key) || (hostNetwork && taint.key === `${PREFIX}network-unavailable`);
  if (added && taint.effect === 'NoSchedule') return false;
  return !tolerations.some((toleration) => tolerates(toleration, taint));
}

function tolerates({ key, operator, value = '', effect }: Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  const asRequirement = !operator || operator === 'Equal' ? 'In' : operator;
  return meets(taint.value ?? '', { key: taint.key, operator: asRequirement, values: [value] });
}

function meets(value: string | undefined, { operator, values = [] }: Requirement): boolean {
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'Gt':
      return integer(value) > integer(values[0]);
    case 'Lt':
      return integer(value) < integer(values[0]);
    default:
      return false;
  }
}

/** NaN, which is neither greater nor less than anything, unless the text is a whole number. */
function integer(text = ''): bigint | number {
  return /^[+-]?\d+$/.test(text) ? BigInt(text) : Number.NaN;
}
