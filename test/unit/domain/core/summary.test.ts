import assert from 'node:assert/strict';
import { test } from 'node:test';
import { summarizeDomain } from '../../../../src/domain/core/summary.ts';
import { REASONS } from '../../../../src/supervisor/core/health.ts';
import { fc } from '../../../property/runs.ts';
import { ago, domain, entry, fault, job, pod, rack, report, vouching, workload } from '../cluster-facts.ts';

const summary = (cliqueEntries, pods, more = {}) => summarizeDomain(domain({ cliqueEntries, pods, ...more }));
const member = (ready, pods) => summary([entry('a', { ready })], pods).cliques[0].members[0];
const missing = (...nodes) => ({
  report: report('IMEXReady', { unconnected: nodes.map((node) => ({ node, status: 'RECOVERING' })) }),
});

test("a member's reason comes from its report only while nothing contradicts it", () => {
  const healthy = { report: report('IMEXReady') };
  const stopped = { report: report('IMEXStopped') };
  const obstacle = { reason: 'CrashLoopBackOff', message: '', since: null };
  for (const [ready, pods, reason] of [
    [true, [pod('a', healthy)], 'IMEXReady'],
    [true, [pod('a')], null],
    [true, undefined, null],
    [true, [pod('a', stopped)], null],
    [true, [pod('a', { ...healthy, ready: false })], 'PodNotReady'],
    [true, [], 'NoPod'],
    [true, [pod('a', { ...healthy, addresses: ['127.0.0.8'] })], 'StaleEntry'],
    [true, [pod('a', healthy), pod('a', { ...stopped, name: 'z', terminating: true })], 'IMEXReady'],
    [false, [pod('a', healthy)], null],
    [false, [pod('a', { ...healthy, ready: false })], 'PodNotReady'],
    [false, [pod('a', { ...stopped, ready: false })], 'IMEXStopped'],
    [false, [pod('a', { ...stopped, ready: false, obstacle })], 'CrashLoopBackOff'],
  ]) {
    assert.equal(member(ready, pods).reason, reason, JSON.stringify([ready, pods]));
  }
  assert.equal(member(true, [pod('a', { report: report('IMEXReady', { since: 'soon' }) })]).since, null);
});

test('no report makes a member look better or worse than its entry and pod', () => {
  fc.assert(
    fc.property(fc.boolean(), fc.boolean(), fc.constantFrom(...REASONS), (entryReady, ready, reason) => {
      const shown = member(entryReady, [pod('a', { ready, report: report(reason) })]).reason;
      if (shown !== reason) return;
      assert.ok(['IMEXReady', 'NoClique'].includes(reason) ? entryReady && ready : !entryReady);
    }),
  );
});

test('the verdict never calls an empty, short or doubtful domain Ready', () => {
  const two = [entry('a', { index: 0 }), entry('b', { index: 1 })];
  const pods = [pod('a'), pod('b')];
  for (const [given, verdict] of [
    [summary(two, pods), 'Ready: 2 of 2 nodes Ready;'],
    [summary(two, [...pods, pod('c', { terminating: true })]), 'Ready: 2 of 2 nodes Ready'],
    [summary([], []), 'NotReady: 0 of 1 node Ready; no node has joined'],
    [summary(two, pods, { deleting: true }), 'NotReady: 2 of 2 nodes Ready; the domain is being deleted'],
    [summary(two, pods, { numNodes: 3 }), 'NotReady: 2 of 3 nodes Ready; 1 of 3 nodes yet to join'],
    [
      summary(two, [...pods, pod('c', { report: report('WaitingForSlot') })]),
      'NotReady: 2 of 3 nodes Ready; waiting for c (WaitingForSlot)',
    ],
    [
      summary(two, [...pods, pod('c', { report: report('IMEXReady') })]),
      'NotReady: 2 of 3 nodes Ready; waiting for c (NotJoined)',
    ],
    [summary(two, [pod('a')]), 'Degraded: 1 of 2 nodes Ready; waiting for b (NoPod)'],
    [summary(two, [pod('a', missing('b')), pod('b')]), 'Degraded: 2 of 2 nodes Ready; a is not connected to b'],
    [summary(two, [pod('a'), pod('b', { image: 'go' })]), 'Degraded: 2 of 2 nodes Ready; images differ'],
    [summary([two[0], entry('b', { index: 0 })], pods), 'Degraded: 2 of 2 nodes Ready; a, b share index 0'],
    [summary([...two, entry('a', { clique: 'y' })], pods), 'Degraded: 2 of 2 nodes Ready; a is listed more than once'],
  ]) {
    const line = `${given.verdict.state}: ${given.verdict.message.replace(/, in \d cliques?/, '')}`;
    assert.ok(line.startsWith(verdict), `${line} is not ${verdict}`);
  }
});

test('a dead member is shown, and holds the verdict back only while the domain lacks its number', () => {
  const { cliqueEntries, pods } = rack('x', ['a', 'b', 'c'], { broken: ['a c'], spoil: { c: { dead: true } } });
  cliqueEntries[2].ready = false;
  const [a, b, c] = ['a', 'b', 'c'].map((node) => workload(node));
  for (const [more, state] of [
    [{ numNodes: 2 }, 'Ready'],
    [{ numNodes: 2, workloads: [a, b, c] }, 'Ready'],
    [{ numNodes: 3, workloads: [a, b] }, 'NotReady'],
    [{ workloads: [a, b, { ...c, terminating: true }] }, 'Ready'],
    [{ workloads: [a, b, c] }, 'NotReady'],
    [{}, 'NotReady'],
  ]) {
    const { verdict, cliques, connectivity } = summary(cliqueEntries, pods, more);
    assert.deepEqual([verdict.state, connectivity], [state, 'Connected'], JSON.stringify(more));
    assert.match(
      verdict.message,
      state === 'Ready' ? /^2 of 2 nodes Ready, in 1 clique \(not counting the dead c\)/ : /c \(Dead\)/,
    );
    assert.deepEqual([cliques[0].members[2].dead, cliques[0].members[2].reason], [true, 'Dead']);
  }
  const replaced = summary(cliqueEntries.slice(0, 2), pods);
  assert.deepEqual([replaced.verdict.state, replaced.podsWithoutEntry[0].reason], ['Ready', 'Dead']);
});

test('a workload pod with no member makes the verdict NotReady, and is named once', () => {
  const { cliqueEntries, pods } = rack('x', ['a']);
  const verdictWith = (more, daemons = []) =>
    summary(cliqueEntries, [...pods, ...daemons], {
      workloads: [workload('a'), workload('b', more)],
    }).verdict.message.replace(', in 1 clique', '');
  assert.match(verdictWith({}), /^1 of 2 nodes Ready; waiting for b \(NoPod\);/);
  assert.match(verdictWith({}, [pod('b')]), /^1 of 2 nodes Ready; waiting for b \(NotJoined\);/);
  assert.match(verdictWith({ node: undefined }), /^1 of 2 nodes Ready; .* no node yet for rank-b;/);
  assert.match(verdictWith({ terminating: true }), /^1 of 1 node Ready;/);
  assert.match(verdictWith({}, [pod('b', { clique: '' })]), /^2 of 2 nodes Ready; there is no clique on b/);
  const blind = summary(cliqueEntries, undefined, { workloads: [workload('b')] });
  assert.equal(blind.workloadsWithoutMember[0].reason, 'NoEntry');
});

test('a domain is idle only if it is known that no pod uses it', () => {
  const idle = (workloads, pods = []) => summary([], pods, { workloads }).idle;
  assert.deepEqual(
    [idle([]), idle(undefined), idle([workload('a')]), idle([], [pod('a')])],
    [true, false, false, false],
  );
});

test('restarts of IMEX and of its container are counted, and named in a Ready verdict', () => {
  const history = [ago(1200), 'some time'].map((at) => ({ at, reason: 'IMEXExited', message: 'killed' }));
  const { verdict, cliques } = summary(
    [entry('a'), entry('go', { clique: 'y' })],
    [pod('a', { restarts: 2, report: vouching({}, { imexRestarts: 1, history }) }), pod('go')],
  );
  const [a, go] = cliques.map(({ members }) => members[0]);
  assert.deepEqual([a.imexRestarts, a.history, go.imexRestarts], [3, history.slice(0, 1), null]);
  assert.deepEqual(verdict, {
    state: 'Ready',
    message:
      '2 of 2 nodes Ready, in 2 cliques; no other node shares a clique with a, go; IMEX has restarted on a; connectivity is Connected',
  });
});

test('facts that may be old are never Connected, and stay Broken', () => {
  const state = (broken) => summarizeDomain(domain(rack('x', ['a', 'b'], { broken })), 'no watch').connectivity;
  assert.deepEqual([state([]), state(['a b'])], ['Unknown', 'Broken']);
});

test("a member's history has why its last container ended", () => {
  const history = [{ at: ago(10), reason: 'IMEXReady', message: '' }];
  const lastEnd = { reason: 'OOMKilled', message: 'exit code 137', since: ago(20) };
  const parts = rack('x', ['a'], { spoil: { a: { lastEnd, report: vouching({}, { history }) } } });
  const [member] = summarizeDomain(domain(parts)).cliques[0].members;
  assert.deepEqual(
    member.history.map(({ reason }) => reason),
    ['OOMKilled', 'IMEXReady'],
  );
});

test('a job that has ended is not idle, and its verdict names the node whose fault came first', () => {
  const faults = [
    fault('c', 'IMEXStopped', { lastSeen: ago(7200) }),
    fault('b', 'IMEXExited', { ended: ago(50) }),
    fault('a', 'PeerUnconnected', { culprit: null, peers: ['b'], lastSeen: ago(40) }),
  ];
  const ended = summary([], [], { ...job([workload('a', { ended: true })]), faults });
  assert.deepEqual([ended.idle, ended.faults], [false, faults.slice(1)]);
  assert.match(ended.verdict.message, /no pod that is pending or running; the last fault was IMEXExited on b, at 20/);
  assert.match(summary([], [], { workloads: [], faults }).verdict.message, /^no pod uses .*IMEXExited on b/);
});

test("a running job has the faults that involve its own nodes, and not its neighbour's", () => {
  const faults = [fault('x', 'IMEXExited'), fault('x', 'PeerUnconnected', { peers: ['a'] }), fault('a', 'IMEXExited')];
  assert.deepEqual(summary([], [], { ...job([workload('a')]), faults }).faults, faults.slice(1));
});
