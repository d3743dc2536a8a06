import assert from 'node:assert/strict';
import { test } from 'node:test';
import { rolloutReadiness, selects, whyUnusable } from '../../../../src/domain/core/rollout.ts';
import { fc } from '../../../property/runs.ts';
import { node, pod } from '../cluster-facts.ts';

const rollout = (more = {}) => ({
  deleting: false,
  generation: 2,
  observedGeneration: 2,
  desired: 1,
  updated: 1,
  onDelete: false,
  scheduling: {},
  nodes: [node('a')],
  pods: [pod('a')],
  slices: undefined,
  ...more,
});
const requiring = (...nodeSelectorTerms) => ({
  affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
});
const label = (key, operator, ...values) => ({ matchExpressions: [{ key, operator, values }] });
const named = (operator, name) => ({ matchFields: [{ key: 'metadata.name', operator, values: [name] }] });

test('nodes are selected as the scheduler selects them', () => {
  const candidate = node('a', { labels: { gpu: 'yes', count: '8', empty: '' } });
  for (const [scheduling, selected] of [
    [{}, true],
    [{ nodeName: 'b' }, false],
    [{ nodeSelector: { gpu: 'yes', empty: '' } }, true],
    [{ nodeSelector: { absent: '' } }, false],
    [requiring(label('gpu', 'In', 'no', 'yes')), true],
    [requiring(label('gpu', 'NotIn', 'yes')), false],
    [requiring(label('absent', 'NotIn', 'yes')), true],
    [requiring(label('empty', 'Exists')), true],
    [requiring(label('constructor', 'Exists')), false],
    [requiring(label('empty', 'DoesNotExist')), false],
    [requiring(label('count', 'Gt', '7')), true],
    [requiring(label('count', 'Gt', '8')), false],
    [requiring(label('count', 'Lt', '10')), true],
    [requiring(label('empty', 'Lt', '10')), false],
    [requiring(label('gpu', 'Like', 'yes')), false],
    [requiring({}), false],
    [requiring(named('In', 'b'), label('gpu', 'Exists')), true],
    [requiring({ ...named('NotIn', 'a'), ...label('gpu', 'Exists') }), false],
    [{ nodeSelector: { gpu: 'no' }, ...requiring(named('In', 'a')) }, false],
  ]) {
    assert.equal(selects(scheduling, candidate), selected, JSON.stringify(scheduling));
  }
});

test('a taint makes a node unusable unless the template or the DaemonSet controller tolerates it', () => {
  const taint = (key, effect = 'NoSchedule', value = undefined) => ({ key, effect, value });
  const standard = (key, effect) => taint(`node.kubernetes.io/${key}`, effect);
  const tolerating = (toleration) => ({ tolerations: [toleration] });
  for (const [given, scheduling, usable] of [
    [taint('k'), {}, false],
    [taint('k', 'NoExecute'), {}, false],
    [taint('k', 'PreferNoSchedule'), {}, true],
    [taint('k'), tolerating({ operator: 'Exists' }), true],
    [taint('k'), tolerating({ key: 'k' }), true],
    [taint('k'), tolerating({ key: 'other', operator: 'Exists' }), false],
    [taint('k'), tolerating({ operator: 'Exists', effect: 'NoExecute' }), false],
    [taint('k', 'NoSchedule', 'v'), tolerating({ key: 'k' }), false],
    [taint('k', 'NoSchedule', 'v'), tolerating({ key: 'k', operator: 'Equal', value: 'v' }), true],
    ...['not-ready', 'unreachable'].flatMap((key) => [
      [standard(key), {}, true],
      [standard(key, 'NoExecute'), {}, true],
    ]),
    ...['disk-pressure', 'memory-pressure', 'pid-pressure', 'unschedulable'].map((key) => [standard(key), {}, true]),
    [standard('disk-pressure', 'NoExecute'), {}, false],
    [standard('network-unavailable'), {}, false],
    [standard('network-unavailable'), { hostNetwork: true }, true],
  ]) {
    assert.equal(!whyUnusable(scheduling, node('a', { taints: [given] })), usable, JSON.stringify([given, scheduling]));
  }
  assert.equal(whyUnusable(tolerating({ operator: 'Exists' }), node('a', { cordoned: true })).reason, 'Cordoned');
});

test('each thing that is lacking keeps it from being ready, under its own reason', () => {
  assert.equal(rolloutReadiness(rollout(), undefined).ready, true);
  const newer = { name: 'new', createdAt: '2021-01-01T00:00:00Z', ready: false };
  for (const [spoiled, reasons] of [
    [{ nodes: [], pods: [], desired: 0, updated: 0 }, ['TooFewNodes', 'TooFewDesired']],
    [{ deleting: true }, ['Deleting']],
    [{ observedGeneration: 1 }, ['NotObserved']],
    [{ desired: 0 }, ['TooFewDesired']],
    [{ desired: 2 }, ['Updating']],
    [{ pods: [] }, ['NoPod']],
    [{ pods: [pod('a', { terminating: true })] }, ['Terminating']],
    [{ pods: [pod('a'), pod('a', newer)] }, ['PodNotReady']],
    [{ nodes: [node('a', { ready: 'Unknown' })] }, ['NodeNotReady']],
    [{ slices: { driver: 'gpu', nodes: new Set(['b']) } }, ['NoResourceSlice']],
  ]) {
    const { ready, missing } = rolloutReadiness(rollout(spoiled), undefined);
    assert.deepEqual([ready, missing.map(({ reason }) => reason)], [false, reasons]);
  }
});

test('only usable nodes that have both a Ready pod and a slice count, and every other usable one is named', () => {
  const mostly = fc.nat(4).map((luck) => luck > 0);
  const nodes = fc.array(
    fc.record({ selected: mostly, schedulable: mostly, pods: fc.nat(2), ready: mostly, slice: mostly }),
    { maxLength: 5 },
  );
  fc.assert(
    fc.property(nodes, fc.option(fc.integer({ min: 1, max: 4 }), { nil: undefined }), (drawn, asked) => {
      const all = drawn.map((facts, at) => ({ ...facts, name: `n${at}` }));
      const result = rolloutReadiness(
        rollout({
          desired: 5,
          updated: 5,
          scheduling: { nodeSelector: { gpu: 'true' } },
          nodes: all.map((n) => node(n.name, { labels: { gpu: `${n.selected}` }, cordoned: !n.schedulable })),
          pods: all.flatMap((n) => Array.from({ length: n.pods }, () => pod(n.name, { ready: n.ready }))),
          slices: { driver: 'gpu', nodes: new Set(all.filter((n) => n.slice).map((n) => n.name)) },
        }),
        asked,
      );
      const usable = all.filter((n) => n.selected && n.schedulable);
      const lagging = usable.filter((n) => !(n.pods && n.ready && n.slice)).map((n) => n.name);
      assert.equal(result.ready, usable.length - lagging.length >= (asked ?? Math.max(usable.length, 1)));
      assert.deepEqual(
        result.missing.flatMap((finding) => finding.node ?? []),
        result.ready ? [] : lagging,
      );
    }),
  );
});
