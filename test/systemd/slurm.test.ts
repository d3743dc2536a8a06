import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { describe, test } from 'node:test';
import { OWN_HOSTS_LINES } from '../cluster/plain-host/host.ts';
import { CHANNEL, RACK_FILE, RECOVERY_STATE, slurmNode, slurmRack, type SlurmNode } from './slurm-node.ts';

const QUIET = { code: 0, output: '' };
/** Three daemons must start within this on a busy machine, and a job in trouble takes all of it. */
const SHORT_WAIT = { PROLOG_WAIT: '20s' };

const prologs = (job: number, nodeList: string, nodes: SlurmNode[]) =>
  Promise.all(nodes.map((node) => node.prolog(job, nodeList)));

function assertDomain(job: number, nodes: SlurmNode[]) {
  const addresses = nodes.map((node) => node.host.address);
  for (const [index, { host }] of nodes.entries()) {
    assert.deepEqual([host.imex.view()?.names, host.imex.view()?.index], [addresses, index]);
    assert.deepEqual([host.imex.pids().length, host.read('etc/hosts')], [1, OWN_HOSTS_LINES]);
    assert.match(host.read('run/daemon/imexd.cfg'), new RegExp(`^SERVER_PORT=${61_000 + (job % 4000)}$`, 'm'));
  }
}

async function startJob(job: number, nodeList: string, nodes: SlurmNode[]) {
  for (const result of await prologs(job, nodeList, nodes)) assert.deepEqual(result, QUIET);
  assertDomain(job, nodes);
}

async function endJob(job: number, nodes: SlurmNode[]) {
  for (const result of await Promise.all(nodes.map((node) => node.epilog(job)))) assert.deepEqual(result, QUIET);
  for (const { host } of nodes) {
    assert.deepEqual([host.imex.pids(), host.read('etc/hosts')], [[], OWN_HOSTS_LINES]);
    assert.equal(existsSync(host.path('run/compute-domain-job')), false);
  }
}

describe('the Slurm prolog and epilog', { concurrency: 3 }, () => {
  test('a bad tray fails alone, with its own error, and keeps no IMEX', async (t) => {
    const nodes = await slurmRack(t, 3, SHORT_WAIT);
    nodes[2].host.imex.steer({ exitWith: 'NV_ERR_IN_USE' });
    const results = await prologs(5, 'tray-[1-3]', nodes);
    assert.deepEqual(
      results.map(({ code }) => code),
      [0, 0, 1],
      JSON.stringify(results),
    );
    assert.match(results[0].output, /job 5: tray-3 runs no IMEX on the job's port; .* passes/);
    assert.match(nodes[2].host.read('syslog'), /daemon.err .* job 5: the IMEX of tray-3 is not ready: .*NV_ERR_IN_USE/);
    assert.equal(existsSync(nodes[2].host.path('pid')), false);
  });

  test('a single broken pair fails at both ends, and the third node passes', async (t) => {
    const nodes = await slurmRack(t, 3, SHORT_WAIT);
    nodes[1].host.imex.steer({ cut: [nodes[2].host.address] });
    const results = await prologs(5, 'tray-[1-3]', nodes);
    assert.deepEqual(
      results.map(({ code }) => code),
      [0, 1, 1],
      JSON.stringify(results),
    );
    assert.match(results[1].output, /tray-2 has no connection to tray-3 \(NEVER_CONNECTED\)/);
  });

  test("a job's IMEX gets its nodes in the rack, from the rack file or from Slurm, and no earlier job's state", async (t) => {
    const [a, b, c] = await slurmRack(t, 3);
    b.write(RACK_FILE, '\ufeffTRAY-[1-3] # addresses are in slurm.conf\r\n');
    c.remove('etc/nvidia-imex');
    c.write('slurm/topology', 'BlockName=r1 BlockIndex=0 Nodes=tray-[1-3] BlockSize=3\n');
    const records = [a, b, c].map(({ name, host }) => `NodeName=${name} Arch=aarch64\n   NodeAddr=${host.address} \n`);
    for (const node of [b, c]) node.write('slurm/node', records.join('\n'));

    await startJob(8, 'far-1,tray-[2-3],far-2', [b, c]);
    await endJob(8, [b]);

    // tray-3 has missed the epilog of job 8, and gets it late.
    c.write('slurm/queue', '8 COMPLETED tray-[2-3]\n4010 RUNNING tray-[1-3]\n');
    await startJob(4010, 'tray-[3,1-2]', [c, a, b]);
    assert.deepEqual(await c.epilog(8), QUIET);
    assert.equal(c.host.imex.pids().length, 1);

    // A requeue, with the same id and perhaps the same nodes.
    a.write(RECOVERY_STATE, 'importers');
    await startJob(4010, 'tray-1', [a]);
    assert.deepEqual([a.host.imex.starts(), existsSync(a.host.path(RECOVERY_STATE))], [2, false]);
    await endJob(4010, [a, b, c]);
  });

  test('a peer whose prolog starts late is dialled again, where IMEX itself would take minutes', async (t) => {
    const [early, late] = await slurmRack(t, 2);
    early.host.imex.steer({ slowRetries: true });
    const waiting = early.prolog(6, 'tray-[1-2]');
    await early.host.until(() => early.host.imex.journal('domain-query').length > 1, 'the prolog to look for its peer');
    assert.deepEqual(await Promise.all([waiting, late.prolog(6, 'tray-[1-2]')]), [QUIET, QUIET]);
    assert.deepEqual(early.host.imex.journal('dropped', 'killed-early'), []);
    await endJob(6, [early, late]);
  });

  test('jobs that land on a node together share one IMEX, until the last has left', async (t) => {
    const [node] = await slurmRack(t, 2);
    node.write('slurm/queue', '1 RUNNING tray-1\n2 SUSPENDED tray-1\n');
    const results = await Promise.all([node.prolog(1, 'tray-1'), node.prolog(2, 'tray-1')]);
    assert.deepEqual(
      results.map(({ code }) => code),
      [0, 0],
    );
    assert.match(
      results.map(({ output }) => output).join(''),
      /^.*job \d is running on tray-1 and keeps its IMEX.*\n$/,
    );

    node.host.env.PROLOG_ON_SHARED_NODE = 'fail';
    assert.equal((await node.prolog(3, 'tray-[1-2]')).code, 1);
    node.remove('slurm/queue');
    const unsure = await node.prolog(4, 'tray-1');
    assert.match(unsure.output, /is taken to be running still, because 'squeue -w tray-1' failed/);

    // Job 4 misses its epilog.
    node.write('slurm/queue', '1 COMPLETING tray-1\n2 RUNNING tray-1\n');
    assert.deepEqual(await node.epilog(1), QUIET);
    assert.deepEqual([node.host.imex.starts(), node.host.imex.pids().length], [1, 1]);
    await endJob(2, [node]);
  });

  test('the components of a heterogeneous job get one list and one port', async (t) => {
    const nodes = await slurmRack(t, 2);
    for (const node of nodes) node.write('slurm/queue', '21 RUNNING tray-1\n20 RUNNING tray-2\n');
    const started = nodes.map((node, at) => node.prolog(21 - at, node.name, { SLURM_HET_JOB_ID: '20' }));
    assert.deepEqual(await Promise.all(started), [QUIET, QUIET]);
    assertDomain(20, nodes.toReversed());
    await Promise.all(nodes.map((node, at) => endJob(21 - at, [node])));
  });

  test("version 0.1's scripts still work, and either version's epilog ends the other's IMEX", async (t) => {
    const [a, b] = await slurmRack(t, 2);
    const current = a.scripts;
    a.scripts = b.scripts = 'released';
    assert.deepEqual(await prologs(7, 'tray-1,tray-2', [a, b]), [QUIET, QUIET]);
    assert.deepEqual(b.host.known(), [a.host.address, b.host.address]);
    b.scripts = current;
    await endJob(7, [a, b]);
    await startJob(8, 'tray-2', [b]);
    b.scripts = 'released';
    await endJob(8, [b]);
  });

  test("a missing IMEX channel is named, unless Slurm's plugin will make one", async (t) => {
    const [node] = await slurmRack(t, 1);
    node.remove(CHANNEL);
    node.write('slurm/config', 'SwitchType              = (null)\n');
    const { code, output } = await node.prolog(1, 'tray-1');
    assert.match(`${code} ${output}`, /^0 .*no IMEX channel.*switch\/nvidia_imex.*NVreg_CreateImexChannel0/);
    node.write('slurm/config', 'SwitchType              = switch/nvidia_imex\n');
    assert.deepEqual(await node.prolog(1, 'tray-1'), QUIET);
    await endJob(1, [node]);
  });

  test('on a node with no IMEX config both pass and do nothing, with or without the program', async (t) => {
    const node = await slurmNode(t, 'cpu-1');
    node.remove('etc/config.cfg');
    node.write(RACK_FILE, 'tray-[1-18]\n');
    node.host.env.PROLOG_WAIT = 'nonsense';
    assert.deepEqual([await node.prolog(1, 'cpu-1'), await node.epilog(1)], [QUIET, QUIET]);
    node.remove('bin/compute-domain-daemon');
    assert.deepEqual([await node.prolog(1, 'cpu-1'), await node.epilog(1)], [QUIET, QUIET]);
    assert.equal(existsSync(node.host.path('run')), false);
  });

  test('a prolog that is set up wrongly says how, and starts nothing', async (t) => {
    const node = await slurmNode(t, 'a');
    const refuses = async (job: string, nodes: string, why: RegExp) => {
      const { code, output } = await node.prolog(job, nodes);
      assert.match(output, why);
      assert.deepEqual([code, node.host.log()], [1, '']);
    };
    node.write('slurm/topology', 'SwitchName=s1 Level=0 LinkSpeed=1 Nodes=a,b\n');
    await refuses('1', 'a', /there is no .*rack_nodes \(PROLOG_RACK_FILE\), and no block .*topology\/block/);
    node.write(RACK_FILE, 'b\n');
    await refuses('1', 'a,b', /rack_nodes does not list this node, "a"/);
    await refuses('1+1', 'a', /SLURM_JOB_ID is "1\+1"/);
    await refuses('1', '', /SLURM_JOB_NODELIST is not set/);
  });
});
