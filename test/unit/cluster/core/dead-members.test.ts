import assert from 'node:assert/strict';
import { test } from 'node:test';
import { entry, pod, SILENT, time, Transcript } from './transcript.ts';

const FULL = [entry('b', 0), entry('a', 1), entry('c', 2)];
const ACCEPTED = { ...SILENT, peerPort: 'accepted' };
const suspicion = (more) => ({ id: '1', by: 'b', unreadySince: time(0), dead: false, ...more });
const timesOf = (t, kind) => t.suspicions.filter((line) => line.includes(kind)).map((line) => parseInt(line));

/** The pod of `a` is unready, and older than ours. */
function besideDead(rules, a) {
  const t = new Transcript(rules);
  t.pods = [pod('z', { createdAt: 5000 }), pod('a', { unreadySince: 0, ...a }), pod('b'), pod('c')];
  return t;
}

test('a spare suspects, serves the timeout in parts, declares, reserves, and replaces in one write', () => {
  const t = besideDead().see(...FULL);
  assert.equal(t.placement.reason, 'WaitingForSlot');
  assert.equal(t.next(), '62400 join 1 a');
  const confirmations = ['17400 confirm a', '32400 confirm a', '47400 confirm a'];
  assert.deepEqual(t.suspicions, ['2200 suspect a', ...confirmations, '62400 declare a', '62400 reserve a']);
});

test("wrong clock: the pod's own times change nothing", () => {
  for (const unreadySince of [-3_600_000, 3_600_000]) {
    assert.equal(
      besideDead({}, { unreadySince })
        .see(...FULL)
        .next(),
      '62400 join 1 a',
    );
    assert.equal(besideDead({}, { unreadySince }).see(entry('z', 0), entry('a', 1)).next(), '62000 remove-dead a');
  }
});

test('wrong clock: for a member that has long been unwell, the timeout begins with its silence', () => {
  const t = Object.assign(besideDead(), { ports: ACCEPTED }).see(...FULL);
  assert.deepEqual([t.next(500_000), t.suspicions], [undefined, []]);
  t.ports = SILENT;
  assert.equal(t.next(), '562400 join 1 a');
});

test("another daemon's suspicion is timed from when this one first saw it", () => {
  const t = besideDead();
  t.now = 100_000;
  assert.equal(
    t
      .see(...FULL)
      .setSuspicion('a', suspicion())
      .next(),
    '160200 join 1 a',
  );
});

test('a replacement that finds a member declared dead still needs 10 s of silence of its own', () => {
  const declared = () =>
    besideDead()
      .see(...FULL)
      .setSuspicion('a', suspicion({ dead: true }));
  assert.equal(declared().next(), '10000 join 1 a');
  const reached = Object.assign(declared(), { ports: { ...SILENT, httpPort: 'refused' } });
  assert.deepEqual([reached.next(), reached.suspicions], [undefined, ['200 refute a']]);
});

test('a declaration from an earlier period of unreadiness counts for nothing', () => {
  const t = besideDead({}, { unreadySince: 7000 }).see(...FULL);
  assert.equal(t.setSuspicion('a', suspicion({ dead: true })).next(), '62400 join 1 a');
});

test('the timeout starts again after a failing watch, and after a write that the server did not take', () => {
  const cutOff = besideDead().see(...FULL);
  cutOff.next(50_000);
  cutOff.inContact = false;
  assert.equal(cutOff.next(200_000), undefined);
  cutOff.inContact = true;
  assert.equal(cutOff.next(), '260200 join 1 a');

  const failing = besideDead().see(...FULL);
  failing.onSuspicion = () => (failing.now === 47_400 ? 'failed' : 'applied');
  assert.equal(failing.next(), '107600 join 1 a');
});

test('a declaration is told once, also if its answer is lost or it was sent twice', () => {
  for (const outcome of ['applied', 'failed', 'conflict']) {
    const t = besideDead().see(...FULL);
    t.onSuspicion = ({ kind, suspicion: written }) =>
      kind === 'declare' ? t.setSuspicion('a', written) && outcome : 'applied';
    t.next();
    assert.deepEqual(t.notices, ['MemberSuspected', 'MemberDeclaredDead'], outcome);
  }
});

test('a daemon that was frozen for the whole timeout has served one part of it', () => {
  const t = besideDead().see(...FULL);
  t.next(3000);
  t.now = 100_000;
  assert.equal(t.next(), '145000 join 1 a');
});

test('one observer: a member that refutes keeps its slot and its Ready, and is suspected ever more rarely', () => {
  const t = besideDead().see(entry('b', 0), entry('a', 1, { ready: true }), entry('c', 2));
  t.onSuspicion = () => 'refuted';
  assert.equal(t.next(600_000), undefined);
  const gaps = timesOf(t, 'suspect').map((at, before, all) => Math.round((at - all[before - 1]) / 1000));
  assert.deepEqual(gaps.slice(1, 7), [2, 4, 8, 16, 30, 30]);

  t.onSuspicion = () => 'applied';
  assert.match(t.next(645_000), /mark-dead a/);
  assert.match(
    t
      .settle('applied')
      .see(...FULL)
      .next(700_000),
    /join 1 a/,
  );
});

test('a daemon refutes a suspicion of itself at once, and any other text in its place', () => {
  for (const text of [suspicion(), suspicion({ dead: true }), 'junk']) {
    const t = new Transcript().see(entry('z', 0)).setSuspicion('z', text);
    t.next();
    assert.deepEqual(t.suspicions, ['0 refute z']);
  }
});

test('a refutation that fails is tried again with backoff', () => {
  const t = new Transcript().see(entry('z', 0)).setSuspicion('z', suspicion());
  t.onSuspicion = () => 'failed';
  t.next(1000);
  assert.deepEqual(timesOf(t, 'refute'), [0, 100, 300, 700]);
  assert.match(t.membership.troubles.api.join(), /the suspicion on pod z cannot be written/);
});

test('a member that knows nothing of suspicions refutes one by writing Ready', () => {
  const t = besideDead().see(...FULL);
  t.next(30_000);
  t.see(entry('b', 0), entry('a', 1, { ready: true }), entry('c', 2)).next(31_000);
  assert.equal(t.suspicions.at(-1), '30200 refute a');
});

test('a silent member is marked after 10 s, lower indices first', () => {
  assert.equal(
    besideDead()
      .see(entry('b', 0), entry('z', 1), entry('a', 2, { ready: true }))
      .next(),
    '13000 mark-dead a',
  );
});

test('a member whose peer port accepts is not marked, however unready its pod', () => {
  const t = Object.assign(besideDead(), { ports: ACCEPTED });
  assert.equal(t.see(entry('z', 1), entry('a', 2, { ready: true })).next(), undefined);
});

test('tug of war: a mark that a webhook undoes is written ever more slowly', () => {
  const t = besideDead();
  const mark = () => t.see(entry('z', 0), entry('a', 1, { ready: true })).next() && t.settle('applied').now;
  assert.deepEqual(Array.from({ length: 5 }, mark), [12_000, 12_000, 12_200, 12_600, 13_400]);
});

test('a member whose port refuses is marked, however often this daemon refutes suspicions of it', () => {
  const t = Object.assign(besideDead(), { ports: { ...SILENT, peerPort: 'refused' } });
  t.see(entry('z', 0), entry('a', 1, { ready: true })).next(5000);
  assert.equal(t.setSuspicion('a', suspicion()).next(), '12000 mark-dead a');
  assert.deepEqual(t.suspicions, ['5000 refute a']);
});

/** It has been marked, and has written Ready again. */
function contradicted(ports) {
  const t = Object.assign(besideDead({ deadMemberTimeoutMs: 0 }), { ports });
  assert.equal(t.see(entry('z', 0), entry('a', 1, { ready: true })).next(), '12000 mark-dead a');
  return t
    .settle('applied')
    .see(entry('z', 0), entry('a', 1))
    .see(entry('z', 0), entry('a', 1, { ready: true }));
}

test('a member that wrote Ready again is left alone for a while, and not once its ports change', () => {
  assert.equal(contradicted(SILENT).next(), '57000 mark-dead a');

  const returned = Object.assign(contradicted(SILENT), { ports: ACCEPTED });
  returned.next(15_000);
  assert.equal(Object.assign(returned, { ports: SILENT }).next(), '29000 mark-dead a');

  const refusing = contradicted({ ...SILENT, peerPort: 'refused' });
  assert.equal(Object.assign(refusing, { ports: SILENT }).next(), '14000 mark-dead a');
});

test('so is one that writes Ready again before the answer to the mark has come', () => {
  const t = Object.assign(besideDead({ deadMemberTimeoutMs: 0 }), { ports: SILENT });
  const seeReady = () => t.see(entry('z', 0), entry('a', 1, { ready: true }));
  assert.equal(seeReady().next(), '12000 mark-dead a');
  assert.equal(seeReady().settle('applied').next(), '57000 mark-dead a');
});

/** A replacement with a slot of its own, beside two dead members. */
function besideTwo() {
  const t = besideDead();
  t.pods.push(pod('d', { unreadySince: 0 }));
  return t.see(entry('z', 0), entry('a', 1), entry('d', 2));
}

test('a daemon with a slot removes one dead member, whatever the answer to its write', () => {
  for (const outcome of ['applied', 'failed']) {
    const t = besideTwo();
    assert.equal(t.next(), '62000 remove-dead a');
    assert.equal(t.settle(outcome).see(entry('z', 0), entry('d', 2)).next(), undefined);
    t.annotate();
    assert.equal(t.annotate()['compute-domain-daemon/replaced'], 'a');
  }
});

test('lost replacement: a removal that gets 429 or 500 is tried again, under a fresh reservation', () => {
  for (const outcome of ['throttled', 'failed']) {
    const t = besideTwo();
    while (t.now < 100_000) {
      assert.match(t.next(), /remove-dead a/);
      assert.ok(t.now - timesOf(t, 'reserve a').at(-1) < 5000);
      t.settle(outcome);
    }
    assert.deepEqual(timesOf(t, 'reserve d'), []);
  }
});

test('lost replacement: a member that another has reserved is left to it, unless nothing comes of that', () => {
  const taken = suspicion({ dead: true, replacement: 'rival' });
  assert.equal(
    besideTwo()
      .setSuspicion('a', taken)
      .setSuspicion('d', suspicion({ dead: true }))
      .next(),
    '10000 remove-dead d',
  );
  assert.equal(
    besideDead()
      .see(...FULL)
      .setSuspicion('a', taken)
      .next(),
    '15000 join 1 a',
  );
});

test('a daemon with a slot replaces nobody who failed after its pod came, and a later one in its pod knows whom', () => {
  const early = besideDead();
  const [dying] = early.pods.splice(1, 1, pod('a'));
  early.see(entry('z', 0), entry('a', 1)).pods[1] = dying;
  assert.equal(early.next(), undefined);
  assert.equal(timesOf(early, 'declare a').length, 1);

  const annotations = besideDead().see(entry('z', 0), entry('a', 1)).annotate();
  const restarted = (kept) => {
    const t = besideDead();
    t.pods[0] = pod('z', { createdAt: 5000, annotations: kept });
    return t.see(entry('z', 0), entry('a', 1)).next();
  };
  assert.equal(restarted(annotations), '62000 remove-dead a');
  assert.equal(restarted({ 'compute-domain-daemon/report': '{}' }), undefined);
  assert.equal(restarted({ ...annotations, 'compute-domain-daemon/replaced': 'x' }), undefined);
});

test('a daemon whose first report is written before it has read the pods still replaces a dead member', () => {
  const t = besideDead();
  const [own, ...others] = t.pods;
  Object.assign(t, { pods: undefined, inContact: false }).see(entry('z', 0), entry('a', 1));
  const reported = { ...own, annotations: t.until('annotate-pod').annotations };
  t.inContact = true;
  t.end('annotate-pod', 'applied', { pods: [reported] }).pods = [reported, ...others];
  assert.match(t.next(), /remove-dead a/);
  assert.match(t.annotate()['compute-domain-daemon/found-unready'], /^a@/);
});

test('a new pod on a node that is listed already replaces nobody else', () => {
  const t = besideDead().see(entry('z', 0, { address: '10.9.9.9' }), entry('a', 1));
  assert.equal(t.next(), '0 take-over 0');
  assert.equal(t.settle('applied').see(entry('z', 0), entry('a', 1)).next(), undefined);
});

for (const [name, change] of Object.entries({
  'its peer port refuses': (t) => (t.ports = { ...SILENT, peerPort: 'refused' }),
  'its HTTP port answers': (t) => (t.ports = { ...SILENT, httpPort: 'accepted' }),
  'we reach no healthy member either': (t) => (t.ports = { ...SILENT, witnessed: false }),
  'our own connect fails': (t) => (t.ports = { ...SILENT, peerPort: 'unknown' }),
  'it has no pod, which is for the controller': (t) => t.pods.splice(1, 1),
  'DEAD_MEMBER_TIMEOUT is 0': (t) => (t.membership = new Transcript({ deadMemberTimeoutMs: 0 }).membership),
})) {
  test(`a member is not suspected, and keeps its slot, when ${name}`, () => {
    const t = besideDead();
    change(t);
    assert.deepEqual([t.see(...FULL).next(), t.suspicions], [undefined, []]);
  });
}
