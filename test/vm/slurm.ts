import assert from 'node:assert/strict';
import { afterEach, before, test } from 'node:test';
import { expandHostList } from '../../src/host/core/node-list.ts';
import { HOME, KIT, nvlinkNode, quote, SETTINGS, UNIT, UNPACKED, type Shell } from './machine.ts';

const SCRIPTS = `${HOME}/systemd/slurm`;
const NODES_FILE = '/etc/nvidia-imex/nodes_config.cfg';
const RACK_FILE = '/etc/nvidia-imex/rack_nodes';
const ADDRESSES = '10.88.0.1\n10.88.0.2';

/** No name resolves, so that an address can only have come from NodeAddr. */
const SLURM_CONF = `ClusterName=test
SlurmctldHost=cpu-1(10.88.0.254)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
ProctrackType=proctrack/linuxproc
MpiDefault=none
MessageTimeout=45
SlurmdTimeout=0
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=bf_interval=15,sched_interval=10,batch_sched_delay=0
TopologyPlugin=topology/block
Prolog=${SCRIPTS}/prolog
Epilog=${SCRIPTS}/epilog
PrologFlags=Alloc,DeferBatch
NodeName=tray-[1-2] NodeAddr=10.88.0.[1-2] CPUs=4
NodeName=cpu-1 NodeAddr=10.88.0.254 CPUs=4
PartitionName=all Nodes=ALL Default=YES`;

const CONFIGURE_SLURM = `echo '${SLURM_CONF}' >/etc/slurm/slurm.conf
printf 'BlockName=rack Nodes=tray-[1-2]\\nBlockName=rest Nodes=cpu-1\\nBlockSizes=1,2\\n' >/etc/slurm/topology.conf
echo CgroupPlugin=disabled >/etc/slurm/cgroup.conf`;

/** Each would cost a tray's boot many seconds under emulation. */
const UNUSED_UNITS =
  'ldconfig systemd-journal-catalog-update systemd-sysusers systemd-logind console-getty e2scrub_reap timers.target';

/** A prolog waits here while there is a file /run/gate. */
const NVIDIA_SMI = `#!/bin/sh
while [ -e /run/gate ]; do sleep 1; done
printf 'Fabric\\nState : Completed\\nStatus : Success\\nClusterUUID : 6a130f54\\n'`;
/** Notes how each of a tray's requests has ended. */
const NOTE_REQUEST = `#!/bin/sh
"/usr/bin/\${0##*/}" "$@"; code=$?
echo "$code \${0##*/} $*" >>/run/requests
exit $code`;

/** A container with a systemd, a slurmd and a network of its own. */
function tray(guest: Shell, number: number) {
  const name = `tray-${number}`;
  const inside = (script: string) => `nsenter -t "$(cat /run/${name}.pid)" -m -u -i -n -p sh -ec ${quote(script)}`;
  const node = nvlinkNode({
    attempt: (script) => guest.attempt(inside(script)),
    run: (script) => guest.run(inside(script)),
    until: (script) => guest.until(inside(script)),
  });
  async function boot() {
    const root = `/var/lib/machines/${name}`;
    const settings = `[Exec]\nPrivateUsers=no\n[Files]\nBindReadOnly=${KIT}\n[Network]\nBridge=rack`;
    await guest.run(`
      mkdir -p ${root} /srv/${name}/upper /srv/${name}/work /etc/systemd/nspawn
      mount -t overlay -o lowerdir=/srv/debian,upperdir=/srv/${name}/upper,workdir=/srv/${name}/work overlay ${root}
      printf '%032d\\n' ${number} >${root}/etc/machine-id
      echo ${name} >${root}/etc/hostname
      printf '[Service]\\nExecStart=/bin/sleep infinity\\n' >${root}/usr/lib/systemd/system/nvidia-imex.service
      systemctl --root ${root} disable slurmctld slurmd getty@.service
      systemctl --root ${root} mask ${UNUSED_UNITS}
      echo '${settings}' >/etc/systemd/nspawn/${name}.nspawn
      systemctl start systemd-nspawn@${name}
      machinectl show --value -p Leader ${name} >/run/${name}.pid`);
    await node.until('systemctl is-active munge');
    await node.install();
    await node.run(`
      ip address add 10.88.0.${number}/24 dev host0; ip link set host0 up
      echo PROLOG_WAIT=5m >>${SETTINGS}
      echo '# the list of the site' >${NODES_FILE}
      cd /usr/local/bin
      printf '%s\\n' ${quote(NVIDIA_SMI)} >nvidia-smi
      printf '%s\\n' ${quote(NOTE_REQUEST)} | tee scontrol >squeue
      chmod +x nvidia-smi scontrol squeue
      ${CONFIGURE_SLURM}
      systemctl start slurmd`);
  }
  return { ...node, boot };
}

/** Two NVLink nodes, and the guest itself as the controller and a CPU node. Each scene can run alone. */
export function slurmSteps(guest: Shell) {
  const trays = [tray(guest, 1), tray(guest, 2)] as const;
  const [first, second] = trays;
  const each = <T>(ask: (node: typeof first) => Promise<T>) => Promise.all(trays.map(ask));
  const imexPids = () => each((node) => node.imexPids());
  const describeJob = (job: string, format: string) => guest.run(`squeue -h -j ${job} -O '${format}'`);
  const commentOf = (job: string) => guest.run(`squeue -h -j ${job} -o %k`);

  /** The job runs until it is cancelled. */
  const submit = (flags: string) =>
    guest.run(`sbatch --parsable -D / -o /dev/null ${flags} --wrap 'exec sleep infinity'`);
  /** Each of Slurm's commands takes a second of the guest's one processor, which the trays need. */
  const poll = (script: string) => guest.until(`sleep 4; ${script}`);
  const untilStarted = (job: string) =>
    poll(`squeue -h -s -j ${job} -o %i | grep -q batch
    ! squeue -h -j ${job} -o '%T %r' | grep -vx 'RUNNING None'`);
  const untilRequeued = (job: string, times: number) =>
    poll(`squeue -h -j ${job} -O 'State: ,RestartCnt:' | grep -x 'PENDING ${times}'`);
  /** Slurm would wait two minutes before it starts a requeued job. */
  const hurry = (job: string) => guest.run(`scontrol update JobId=${job} StartTime=now+2`);
  async function start(flags: string) {
    const job = await submit(flags);
    await untilStarted(job);
    return job;
  }
  async function cancel(job = '--user=root') {
    await guest.run(`scancel ${job}`);
    await poll(`[ -z "$(squeue -h ${job.startsWith('-') ? '' : `-j ${job}`})" ]`);
  }
  /** Ends all jobs. Nobody may be drained, and nothing of a job may be left. */
  async function finish() {
    await cancel();
    assert.equal(await guest.run("sinfo -h -o '%T %E'"), 'idle none');
    assert.deepEqual(await imexPids(), ['', '']);
    await each((node) => node.run(`grep -x '# the list of the site' ${NODES_FILE}; [ ! -e /run/compute-domain-job ]`));
  }

  before(async () => {
    await guest.run(`
      ip link add rack type bridge; ip address add 10.88.0.254/24 dev rack; ip link set rack up
      mkdir -p /srv/debian ${SCRIPTS}; mount -o ro /dev/vdc /srv/debian
      cp ${UNPACKED}/systemd/slurm/* ${SCRIPTS}
      ${CONFIGURE_SLURM}
      systemctl restart slurmctld slurmd`);
    for (const node of trays) await node.boot();
    await guest.until('[ "$(sinfo -h -o %T)" = idle ]');
  });

  // A scene that fails must not take the later ones with it.
  afterEach(async () => {
    await guest.run('systemctl start slurmctld');
    await each((node) => node.run(`rm -f /run/gate ${RACK_FILE}; echo {} >/run/imex/steering.json`));
    await cancel();
    await guest.attempt('for tray in 1 2; do scontrol update NodeName=tray-$tray State=RESUME || :; done');
  });

  test('Slurm: host lists are expanded as it expands them, and the set-up check reads its config', async () => {
    for (const list of ['tray-[01-03,7],x', 'r[1-2]n[08-10]', 'b,a,n[9-11]', 'n[098-101]', '10.0.0.[9-10]']) {
      assert.deepEqual(expandHostList(list), (await guest.run(`scontrol show hostnames '${list}'`)).split('\n'));
    }
    const { output } = await first.attempt(`echo tray-2 >${RACK_FILE}; ${UNIT} check-setup`);
    assert.match(output, /no IMEX channel[^]*does not list this node, "tray-1"/);
    assert.doesNotMatch(output, /PrologFlags|PrologEpilogTimeout/);
  });

  test('Slurm: a requeue drains nobody, touches one task of an array, and ends in a hold', async () => {
    await first.run(`echo tray-2 >${RACK_FILE}`);
    // The last task has the array's own id. It is to land on tray-1, while the first runs on cpu-1.
    await guest.run('scontrol update NodeName=tray-1 State=DRAIN Reason=wait');
    const array = await submit('--array=0-1 --exclusive -x tray-2 --comment=mine');
    await untilStarted(`${array}_0`);
    await guest.run('scontrol update NodeName=tray-1 State=RESUME');
    const task = `${array}_1`;
    for (let times = 1; times <= 5; times++) {
      await untilRequeued(task, times);
      assert.match(await commentOf(task), new RegExp(`^mine \\[.*sent back ${times} of 5 .*does not list this node`));
      await hurry(task);
    }
    assert.match(await describeJob(task, 'PriorityLong'), /^0\b/);
    assert.match(await describeJob(`${array}_0`, 'State,RestartCnt'), /^RUNNING +0\b/);

    const { passed, output } = await guest.attempt('srun -w tray-1 echo started 2>&1');
    assert.match(`${passed} ${output}`, /^false [^]*this job cannot start: .*does not list this node/);
    assert.doesNotMatch(output, /^started/m);
    await finish();
  });

  test('Slurm: of two jobs on one node, the first keeps its IMEX, and one that cannot have a mesh is sent back', async () => {
    // The controller stands in for the second tray, which spares the guest an IMEX.
    await first.run(`echo tray-1,cpu-1 >${RACK_FILE}`);
    const job = await start('-w tray-1');
    const imex = await first.imexPids();
    const beside = await submit('-w tray-1,cpu-1');
    await untilRequeued(beside, 1);
    assert.match(await commentOf(beside), new RegExp(`the IMEX of tray-1 is in use by job ${job}`));
    assert.match(imex, /^\d+$/);
    assert.equal(await first.imexPids(), imex);
    await finish();
  });

  test("Slurm: a stopped slurmctld drains nobody, and the job's own domain is then UP to the site's tools", async () => {
    await each((node) => node.run('touch /run/gate; : >/run/requests; rm -f /run/compute-domain-prolog/rack.json'));
    const job = await submit('-N3');
    await each((node) => node.until('pgrep --ns 1 --nslist pid -x nvidia-smi'));
    await guest.run('systemctl stop slurmctld');
    await each((node) => node.run('rm /run/gate'));
    await first.until("grep 'scontrol show topology' /run/requests");
    await guest.run('systemctl start slurmctld');
    await untilStarted(job);

    for (const node of trays) {
      assert.equal(await node.run(`cat ${NODES_FILE}`), ADDRESSES);
      await node.run(`grep -x SERVER_PORT=${61_000 + Number(job)} /run/${UNIT}/imexd.cfg`);
    }
    await first.run('systemctl is-active nvidia-imex');
    assert.equal(JSON.parse(await first.run('nvidia-imex-ctl -N -j')).status, 'UP');
    await finish();
  });

  test("Slurm: an enabled unit's domain lasts while jobs come and go, and a usual job asks slurmctld nothing", async (t) => {
    t.after(() =>
      each((node) => node.run(`systemctl disable --now ${UNIT}; echo '# the list of the site' >${NODES_FILE}`)),
    );
    await each((node) => node.run(`echo '${ADDRESSES}' >${NODES_FILE}; systemctl enable --now ${UNIT}`));
    await start('-w tray-1 : -w tray-2');
    const before = await imexPids();
    await cancel();
    await first.run(': >/run/requests');
    const job = await start('-w tray-1');
    assert.equal(await first.run('cat /run/requests'), '');
    // This reaches the node through srun.
    const { output } = await guest.attempt(`${UNPACKED}/bin/${UNIT} rack --job ${job}`);
    await cancel();
    assert.match(before.join(), /^\d+,\d+$/);
    assert.deepEqual(await imexPids(), before);
    // The state is sinfo's own word, and Slurm uses both for a node that is partly in use.
    assert.match(
      output,
      new RegExp(`No problem[^]*\ntray-1 +(mixed|allocated) +IMEXReady +1/1 +${job} +${job} passed$`),
    );
  });

  test('Slurm: a job that began under 0.2.0 keeps its IMEX through the upgrade, and ends cleanly', async () => {
    await first.run(`dpkg -i --force-confold ${KIT}/released.deb`);
    await start('-w tray-1');
    const [before, old] = [await first.imexPids(), await first.supervisorPid()];
    await first.run(`dpkg -i --force-confold ${KIT}/package.deb`);
    assert.notEqual((await first.untilSupervisorAfter(old)).version, '0.2.0');
    assert.match(before, /^\d+$/);
    assert.equal(await first.imexPids(), before);
    await finish();
  });

  test('Slurm: a bad tray drains with its own error as the reason, and its job is requeued without a hold', async (t) => {
    await second.run(`echo PROLOG_WAIT=1m >>${SETTINGS}`);
    t.after(() => second.run(`sed -i '$d' ${SETTINGS}`));
    await second.steer({ exitWith: 'NV_ERR_IN_USE' });
    const job = await submit('-w tray-2');
    await untilRequeued(job, 1);
    assert.match(await guest.run("sinfo -h -n tray-2 -o '%T %E'"), /^drained compute-domain: .*NV_ERR_IN_USE/);
    assert.doesNotMatch(await describeJob(job, 'PriorityLong'), /^0\b/);
  });
}
