import { currentPod, podTrouble, type PodFacts } from '../../cluster/core/pod.ts';
import { compareText, groupBy } from '../../text/grouping.ts';
import { counted } from '../../text/printable.ts';
import { notReady, type ExpectedCount, type Missing, type Readiness } from './readiness.ts';
import { outageTaint, selects, whyUnusable, type NodeFacts, type Scheduling } from './usable-nodes.ts';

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
