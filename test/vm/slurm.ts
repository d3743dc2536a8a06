import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { before, test } from 'node:test';
import { expandHostList } from '../../src/host/core/host-list.ts';
import { HOME, KIT, LATER_VERSION, nvlinkNode, quote, SETTINGS, UNIT, type Shell } from './machine.ts';

const SCRIPTS = `${HOME}/systemd/slurm`;
const ADDRESSES = '10.88.0.1\n10.88.0.2';

/** No name resolves, so that an address can only have come from NodeAddr. */
const SLURM_CONF = `ClusterName=test
SlurmctldHost=cpu-1(10.88.0.254)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
ProctrackType=proctrack/linuxproc
MpiDefault=none
MessageTimeout=100
SlurmdTimeout=0
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=bf_interval=5,sched_interval=5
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
      systemctl --root ${root} disable slurmctld slurmd getty@.service
      echo '${settings}' >/etc/systemd/nspawn/${name}.nspawn
      systemctl start systemd-nspawn@${name}
      machinectl show --value -p Leader ${name} >/run/${name}.pid`);
    await node.until('systemctl is-active munge');
    await node.install();
    await node.run(`
      ip address add 10.88.0.${number}/24 dev host0; ip link set host0 up
      echo PROLOG_WAIT=2m >>${SETTINGS}
      ${CONFIGURE_SLURM}
      systemctl start slurmd`);
  }
  return { ...node, boot, said: () => node.run('journalctl -o cat -t compute-domain-prolog -t compute-domain-epilog') };
}

/** Two NVLink nodes, and the guest itself as the controller and a CPU node. Each step leaves all three idle. */
export function slurmSteps(guest: Shell) {
  const trays = [tray(guest, 1), tray(guest, 2)] as const;
  const [first, second] = trays;
  const each = <T>(ask: (node: typeof first) => Promise<T>) => Promise.all(trays.map(ask));
  const imexPids = () => each((node) => node.imexPids());
  const states = () => guest.run("sinfo -h -N -o '%N %T' | sort");

  /** The job runs until it is cancelled. */
  const submit = (flags: string) =>
    guest.run(`sbatch --parsable -D / -o /dev/null ${flags} --wrap 'exec sleep infinity'`);
  const untilStarted = (job: string) =>
    guest.until(`squeue -h -s -j ${job} -o %i | grep -q batch
    ! squeue -h -j ${job} -o '%T %r' | grep -vx 'RUNNING None'`);
  async function start(flags: string) {
    const job = await submit(flags);
    await untilStarted(job);
    return job;
  }
  const cancel = (job: string) =>
    guest.run(`scancel ${job}`).then(() => guest.until(`[ -z "$(squeue -h -j ${job})" ]`));
  async function finish(...jobs: string[]) {
    for (const job of jobs) await cancel(job);
    await guest.until("! sinfo -h -o %T | grep -Ev '^(idle|drained)$'");
    assert.equal(
      await states(),
      'cpu-1 idle\ntray-1 idle\ntray-2 idle',
      (await each((node) => node.said())).join('\n'),
    );
    assert.deepEqual(await imexPids(), ['', '']);
  }

  async function assertDomain(job: string) {
    for (const node of trays) {
      assert.equal(await node.run(`grep . /run/${UNIT}/nodes.cfg`), ADDRESSES);
      await node.run(`grep -x SERVER_PORT=${61_000 + Number(job)} /run/${UNIT}/imexd.cfg`);
      // As a site's health check asks: on the host's own config.
      assert.equal(JSON.parse(await node.run('nvidia-imex-ctl -N -j')).status, 'UP');
    }
  }

  before(async () => {
    await guest.run(`
      ip link add rack type bridge; ip address add 10.88.0.254/24 dev rack; ip link set rack up
      mkdir -p /srv/debian ${SCRIPTS}; mount -o ro /dev/vdc /srv/debian
      tar -xzf ${KIT}/package.tar.gz -C ${SCRIPTS} --strip-components=3 ${UNIT}/systemd/slurm
      ${CONFIGURE_SLURM}
      systemctl restart slurmctld slurmd`);
    for (const node of trays) await node.boot();
    await guest.until('[ "$(sinfo -h -o %T)" = idle ]');
  });

  test('host lists are expanded as Slurm expands them', async () => {
    for (const list of ['tray-[01-03,7],x', 'r[1-2]n[08-10]', 'b,a,n[9-11]', 'n[098-101]', '10.0.0.[9-10]']) {
      assert.deepEqual(expandHostList(list), (await guest.run(`scontrol show hostnames '${list}'`)).split('\n'));
    }
  });

  test("a job gets its rack's nodes from Slurm and reads UP, beside a CPU node that has only the scripts", async () => {
    const job = await start('-N3');
    await assertDomain(job);
    assert.match(await first.said(), new RegExp(`job ${job}: there is no IMEX channel`));
    await first.run(`! grep ${UNIT} /etc/hosts`);
    await finish(job);
  });

  test("a supervisor's death and a package upgrade cost a running job nothing", async () => {
    const job = await start('-w tray-[1-2]');
    const before = await imexPids();
    const killed = await first.supervisorPid();
    await first.run(`kill -KILL ${killed}`);
    await first.untilSupervisorAfter(killed);

    const swapped = await second.supervisorPid();
    assert.doesNotMatch(await second.run(`dpkg -i ${KIT}/later.deb`), /not swapped/);
    assert.equal((await second.untilSupervisorAfter(swapped)).version, LATER_VERSION);
    assert.deepEqual(await imexPids(), before);
    await assertDomain(job);
    await finish(job);
  });

  test('jobs that share a node leave its IMEX alone, and the last one out ends it', async () => {
    const job = await start('-w tray-1');
    const imex = await first.imexPids();
    const beside = await start('-w tray-[1-2]');
    assert.match(await first.said(), new RegExp(`job ${beside}: job ${job} is running on tray-1 and keeps its IMEX`));
    assert.match(await second.said(), new RegExp(`job ${beside}: its IMEX domain lacks tray-1`));
    await cancel(job);
    assert.match(imex, /^\d+$/);
    assert.equal(await first.imexPids(), imex);
    await finish(beside);
  });

  test('a requeued job gets a new IMEX and no recovery state, though its epilog was missed', async () => {
    await first.steer({ importers: [1] });
    const job = await start('-w tray-[1-2]');
    const before = await imexPids();
    await first.until('[ -e /run/nvidia-imex/persist.dat ]');
    await first.run(`mount --bind /bin/true ${SCRIPTS}/epilog`);
    await guest.run(`scontrol requeuehold ${job}`);
    await guest.until('[ "$(sinfo -h -o %T)" = idle ]');
    // An IMEX that has lost its importer keeps that on record through its own end.
    await first.run(`umount ${SCRIPTS}/epilog; kill -KILL ${before[0]}`);
    await first.until(`${UNIT} check | grep WAITING_FOR_RECOVERY`);
    await first.steer({});
    const stale = await first.imexPids();

    await guest.run(`scontrol release ${job}; scontrol update JobId=${job} StartTime=now`);
    await untilStarted(job);
    await assertDomain(job);
    assert.notEqual(await first.imexPids(), stale);
    await first.run('[ ! -e /run/nvidia-imex/persist.dat ]');

    await first.run(`mount --bind /bin/true ${SCRIPTS}/epilog`);
    await cancel(job);
    await first.run(`umount ${SCRIPTS}/epilog; grep -x ${job} /run/compute-domain-job/id`);
    const next = await start('-w tray-[1-2]');
    await assertDomain(next);
    await finish(next);
  });

  test('the components of a heterogeneous job are one domain', async () => {
    const job = await start('-w tray-1 : -w tray-2');
    await assertDomain(job);
    await finish(job);
  });

  test('a job that is cancelled while a node waits for its peer drains nobody', async () => {
    await second.steer({ startupMs: 3_600_000 });
    const job = await submit('-w tray-[1-2]');
    await first.until(`${UNIT} check`);
    await guest.run(`scancel ${job}`);
    await second.steer({});
    await finish(job);
  });

  test('a bad tray is drained, and the sound one in its job is not', async () => {
    await second.steer({ exitWith: 'NV_ERR_IN_USE' });
    const job = await submit('-w tray-[1-2]');
    await guest.until("sinfo -h -n tray-2 -o '%T %E' | grep 'drained Prolog error'");
    await guest.until(`squeue -h -j ${job} -o %T | grep -x PENDING`);
    assert.equal(await states(), 'cpu-1 idle\ntray-1 idle\ntray-2 drained');
    assert.match(await second.said(), new RegExp(`job ${job}: the IMEX of tray-2 is not ready: .*NV_ERR_IN_USE`));
    assert.match(await first.said(), new RegExp(`job ${job}: tray-2 runs no IMEX on the job's port; .* passes`));
    await second.steer({});
    await guest.run(`scancel ${job}; scontrol update NodeName=tray-2 State=RESUME`);
    await finish();
  });

  test("version 0.1's scripts still give a job its IMEX", async () => {
    for (const step of ['prolog', 'epilog']) {
      const script = readFileSync(new URL(`../systemd/released/${step}`, import.meta.url), 'utf8');
      await each((node) => node.run(`printf %s ${quote(script)} >${SCRIPTS}/${step}`));
    }
    await each((node) => node.run("printf 'tray-1 10.88.0.1\\ntray-2 10.88.0.2\\n' >/etc/nvidia-imex/rack_nodes"));
    const job = await start('-w tray-[1-2]');
    assert.match(await first.run(`${UNIT} check --wait 5m --peers`), /connected to 1 peer/);
    await finish(job);
  });
}
