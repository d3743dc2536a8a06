import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { describe, test } from 'node:test';
import { NODES_FILE, RACK_FILE, RECOVERY_STATE, slurmNode, slurmRack, type SlurmNode } from './slurm-node.ts';

const UNIT = 'compute-domain-daemon.service';
const SETUP = new URL('../../src/host/slurm/setup.ts', import.meta.url);
const QUIET = { code: 0, output: '' };
/** A node with a fault of its own takes all of this to drain. */
const SHORT_WAIT = { PROLOG_WAIT: '15s' };

const prologs = (job: number, nodeList: string, nodes: SlurmNode[]) =>
  Promise.all(nodes.map((node) => node.prolog(job, nodeList)));
const codesOf = (results) => results.map(({ code }) => code);
const queue = (nodes: SlurmNode[], text: string) => nodes.forEach((node) => node.write('slurm/queue', text));
const untilAsked = (node: SlurmNode, times: number) =>
  node.host.until(() => node.requests().split('\n').length > times, `${times} requests of Slurm`);

function assertDomain(job: number, nodes: SlurmNode[]) {
  const addresses = nodes.map((node) => node.host.address);
  for (const [index, { host }] of nodes.entries()) {
    assert.deepEqual(
      [host.imex.view()?.names, host.imex.view()?.index, host.imex.pids().length],
      [addresses, index, 1],
    );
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
    assert.deepEqual([host.imex.pids(), existsSync(host.path('run/compute-domain-job'))], [[], false]);
  }
}

/** Takes the rack file away, so that the nodes must ask Slurm. */
function leaveToSlurm(nodes: SlurmNode[], topology: string) {
  const records = nodes.map(
    ({ name, host }) => `NodeName=${name} Arch=aarch64\n Gres=gpu:4\n NodeAddr=${host.address}\n`,
  );
  for (const node of nodes) {
    node.remove(RACK_FILE);
    node.write('slurm/topology', topology);
    node.write('slurm/node', records.join('\n'));
  }
}

describe('the Slurm prolog and epilog', { concurrency: 3 }, () => {
  test('a bad tray drains alone, with its own error as the reason, and status says so', async (t) => {
    const nodes = await slurmRack(t, 2, SHORT_WAIT);
    const [good, bad] = nodes;
    bad.host.imex.steer({ exitWith: 'NV_ERR_IN_USE' });
    queue(nodes, '5 RUNNING tray-[1-2] 5\n');
    const waiting = good.prolog(5, 'tray-[1-2]');
    assert.equal((await bad.prolog(5, 'tray-[1-2]')).code, 1);
    assert.match(bad.requests(), /NodeName=tray-2 State=DRAIN Reason=.*NV_ERR_IN_USE[^]*requeue Incomplete 5\n$/);
    queue(nodes, '5 PENDING  5\n');
    assert.equal((await waiting).code, 0);
    await endJob(5, nodes);
    const { stdout } = await bad.host.command('status', '--local');
    assert.match(stdout, /^No job runs here.*\n.*none\n +Last prolog +job 5 drained this node .*NV_ERR_IN_USE/);
  });

  test('a tray on the fabric that has no IMEX drains, once a peer shows that the job has a domain', async (t) => {
    const nodes = await slurmRack(t, 2);
    const [good, bare] = nodes;
    leaveToSlurm(nodes, '');
    bare.remove('etc/config.cfg');
    queue(nodes, '5 PENDING  5\n');
    assert.deepEqual(await bare.prolog(4, 'tray-2'), QUIET);
    // The job has left by then, and a failure would bring it back.
    assert.deepEqual(codesOf(await prologs(5, 'tray-[1-2]', nodes)), [0, 0]);
    assert.equal(existsSync(good.host.path('run/compute-domain-prolog/rack.json')), false);
    assert.match(bare.requests(), /State=DRAIN Reason=.*has no .*config.cfg, while tray-1 runs IMEX/);
    await endJob(5, [good]);
  });

  test('the rack is learned once, from a controller that is silent at first, and jobs in a row get a fresh IMEX', async (t) => {
    const nodes = await slurmRack(t, 2);
    const [a, b] = nodes;
    leaveToSlurm(nodes, 'BlockName=r1 BlockIndex=0 Nodes=tray-[1-2] BlockSize=2\n');
    a.write('slurm/silent', '');
    const started = startJob(8, 'far-1,tray-[1-2]', nodes);
    await untilAsked(a, 3);
    a.remove('slurm/silent');
    await started;
    assert.deepEqual(b.host.imex.journal('reload', 'dropped', 'killed-early'), []);
    assert.match(a.verdict().why, /connected to tray-2; the job also has far-1, outside this node's IMEX domain/);
    assert.match(a.host.read('syslog'), new RegExp(`mount --bind -o ro \\S+job/peers ${a.host.path(NODES_FILE)}\n`));
    await endJob(8, [a]);
    assert.match(a.host.read('syslog'), /umount --lazy \S+nodes_config.cfg\n/);

    // tray-2 has missed the epilog of job 8, and gets it late.
    queue(nodes, '8 COMPLETED tray-[1-2] 8\n4010 RUNNING tray-[1-2] 4010\n');
    for (const node of nodes) node.write('slurm/requests', '');
    await startJob(4010, 'tray-[2,1]', [b, a]);
    assert.doesNotMatch(a.requests() + b.requests(), /scontrol/);
    assert.deepEqual([await b.epilog(8), b.host.imex.pids().length], [QUIET, 1]);

    // A requeue has the same id, and may have the same nodes.
    a.write(RECOVERY_STATE, 'importers');
    await startJob(4010, 'tray-1', [a]);
    assert.deepEqual([a.host.imex.starts(), existsSync(a.host.path(RECOVERY_STATE))], [3, false]);
    assert.deepEqual(await b.prolog(11, 'tray-[1-2]', { SLURM_JOB_GPUS: '' }), QUIET);
    assert.match(b.verdict().why, /needs no IMEX/);
    await endJob(4010, nodes);
  });

  test('a job that shares a node gets a whole mesh or is sent back, and the first job keeps its IMEX', async (t) => {
    const [node] = await slurmRack(t, 2);
    queue([node], '1 RUNNING tray-1 1\n2 SUSPENDED tray-1 2\n3 RUNNING tray-[1-2] 3_9\n');
    assert.deepEqual(await Promise.all([node.prolog(1, 'tray-1'), node.prolog(2, 'tray-1')]), [QUIET, QUIET]);

    const sendBack = async (variables = {}) => {
      node.write('slurm/requests', '');
      assert.equal((await node.prolog(3, 'tray-[1-2]', variables)).code, 0);
      await node.epilog(3);
      return node.requests();
    };
    assert.match(
      await sendBack({ SLURM_JOB_COMMENT: 'mine' }),
      /JobId=3_9 Comment=mine \[.* sent back 1 of 5 .* in use by job \d, \d: .*\nscontrol requeue Incomplete 3_9\n/,
    );
    const fourTimes = '[compute-domain: sent back 4 of 5 times, in run 8; why]';
    assert.match(await sendBack({ SLURM_JOB_COMMENT: fourTimes, SLURM_JOB_RESTART_COUNT: '9' }), /requeuehold Inc/);
    for (const request of ['update', 'requeue']) {
      node.write('slurm/silent', `^${request}`);
      const sent = sendBack();
      await node.host.until(() => node.requests().split(`scontrol ${request}`).length > 2, `a second ${request}`);
      node.remove('slurm/silent');
      assert.match(await sent, /scontrol requeue Incomplete 3_9\n/);
    }
    node.write('slurm/refused/requeue', 'Only batch jobs are accepted or processed for job 3');
    assert.match(await sendBack(), /scontrol notify 3 .* in use by .*\nscancel 3_9\n/);

    node.write('slurm/silent', '');
    assert.deepEqual([await node.prolog(4, 'tray-1'), await node.epilog(1)], [QUIET, QUIET]);
    assert.deepEqual([node.host.imex.starts(), node.host.imex.pids().length], [1, 1]);
    // Job 4 misses its epilog.
    node.remove('slurm/silent');
    await endJob(2, [node]);
  });

  test('an IMEX that no prolog has started is ended only when Slurm says that no job is using it', async (t) => {
    const [node] = await slurmRack(t, 1, { PEER_NAMES: 'listed' });
    node.host.list(node.host.address);
    node.write('enabled', '');
    assert.deepEqual(await node.prolog(1, 'tray-1'), QUIET);
    node.remove('enabled');
    node.write('slurm/silent', '');
    assert.deepEqual([await node.prolog(2, 'tray-1'), await node.epilog(2)], [QUIET, QUIET]);
    assert.deepEqual([node.host.imex.starts(), node.host.imex.pids().length], [1, 1]);
    node.remove('slurm/silent');
    queue([node], '3 RUNNING tray-1 3\n');
    await startJob(3, 'tray-1', [node]);
    await endJob(3, [node]);
  });

  test("an enabled unit's domain lasts, only the job's own peers count, and status and rack show it", async (t) => {
    const nodes = await slurmRack(t, 3);
    const [a, b, spare] = nodes;
    for (const node of nodes) {
      node.host.env.PEER_NAMES = 'listed';
      node.host.list(...nodes.map(({ host }) => host.address));
      node.write('enabled', '');
    }
    assert.deepEqual(await prologs(7, 'tray-[1-2]', [a, b]), [QUIET, QUIET]);
    const { stdout } = await a.host.exec('env', `HOME=${a.host.folder}`, a.host.launcher, 'status');
    assert.match(stdout, /Slurm job +7\n +Last prolog +job 7 passed [^]*\n +1 +tray-2 +READY /);

    // The stand-in for ssh prints what the node has printed.
    for (const { name, host } of nodes) {
      a.write(`answers/${name}`, `Welcome\n${(await host.command('status', '--local', '-o', 'json')).stdout}`);
    }
    a.write('bin/ssh', '#!/bin/sh\ncat "$COMPUTE_DOMAIN_ROOT/answers/$5"\n', 0o755);
    a.write('bin/sinfo', "#!/bin/sh\necho 'tray-3|drained|new cable'\n", 0o755);
    const rack = await a.host.command('rack', 'tray-[1-4]');
    assert.equal(rack.exitCode, 1, rack.stderr);
    assert.match(rack.stdout, /^3 problems:\n.*tray-3 is drained .*new cable\n.*tray-3 runs no .*\n.*tray-4 cannot be/);
    assert.match(rack.stdout, /\ntray-1 +- +IMEXReady +\d\/2 +7 +7 passed\n/);
    assert.equal((await a.host.command('rack', '--', '-oProxyCommand')).exitCode, 2);

    assert.deepEqual([await a.epilog(7), await b.epilog(7), await a.prolog(8, 'tray-1')], [QUIET, QUIET, QUIET]);
    assert.deepEqual([a.host.imex.starts(), b.host.imex.pids().length, spare.host.imex.starts()], [1, 1, 0]);
    for (const { host } of [a, b]) await host.exec(host.path('usr/local/bin/systemctl'), 'stop', UNIT);
  });

  test('the components of a heterogeneous job get one list and one port', async (t) => {
    const nodes = await slurmRack(t, 2);
    queue(nodes, '21 RUNNING tray-1 20+1\n20 RUNNING tray-2 20+0\n');
    const started = nodes.map((node, at) => node.prolog(21 - at, node.name, { SLURM_HET_JOB_ID: '20' }));
    assert.deepEqual(await Promise.all(started), [QUIET, QUIET]);
    assertDomain(20, nodes.toReversed());
    await Promise.all(nodes.map((node, at) => endJob(21 - at, [node])));
  });

  test('a node with no fabric, or no GPU, passes and asks Slurm nothing, though it has IMEX', async (t) => {
    const node = await slurmNode(t, 'gpu-1');
    node.write(RACK_FILE, 'tray-[1-18]\n');
    node.write('gpu', 'Fabric\nState : N/A\n');
    assert.deepEqual([await node.prolog(1, 'gpu-[1-2]'), await node.epilog(1)], [QUIET, QUIET]);
    node.remove('gpu');
    assert.deepEqual([await node.prolog(1, 'gpu-[1-2]'), await node.epilog(1)], [QUIET, QUIET]);
    assert.deepEqual([existsSync(node.host.path('run')), node.requests()], [false, '']);
  });

  test('a mistake in a file drains nobody, and is named', async (t) => {
    const [node] = await slurmRack(t, 1, { PROLOG_WAIT: '60' });
    queue([node], '1 RUNNING tray-1 1\n');
    const says = async (pattern: RegExp) => {
      const { code, output } = await node.prolog(1, 'tray-1');
      assert.match(`${code} ${output}`, pattern);
    };
    await says(/^0 .*PROLOG_WAIT in \S+ is "60": use a duration.*\n$/);
    node.host.env.PROLOG_WAIT = '2m';
    node.host.env.LOG_VERBOSITY = 'hihg';
    await says(/^0 [^]*LOG_VERBOSITY.*"hihg".*; the job is requeued\n$/);
    node.write(RACK_FILE, 'tray-2\n');
    await says(/^0 [^]*rack_nodes does not list this node, "tray-1".*; the job is requeued\n$/);
    assert.doesNotMatch(node.requests(), /DRAIN/);
  });

  test("the set-up check names what is missing in Slurm's config", async (t) => {
    const node = await slurmNode(t, 'tray-1');
    const problemsWith = async (config: string) => {
      node.write('slurm/config', config);
      const script = `import(${JSON.stringify(SETUP)}).then(async (m) => console.log((await m.slurmProblems({})).join('\\n')))`;
      const path = `PATH=${node.host.path('usr/local/bin')}:${process.env.PATH}`;
      return (await node.host.exec('env', path, process.execPath, '--import', 'tsx', '-e', script)).stdout;
    };
    const sound = 'Prolog[0] = /p\nPrologFlags = Alloc,DeferBatch\nSwitchType = switch/nvidia_imex\n';
    assert.equal(await problemsWith(`${sound}PrologEpilogTimeout = 65534\n`), '');
    assert.match(
      await problemsWith('Prolog = /p\nPrologFlags = Alloc\nPrologEpilogTimeout = 120\nSwitchType = (null)\n'),
      /^.*DeferBatch.*\n.*raise PrologEpilogTimeout.*\n.*no IMEX channel.*$/,
    );
  });
});
