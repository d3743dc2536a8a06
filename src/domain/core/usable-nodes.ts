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

export function outageTaint(node: NodeFacts): string | undefined {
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
