// The package on a fixed rack, under a real systemd. Each scene sets the guest up afresh, so any can run alone:
// node --import tsx --test --test-name-pattern=upgrade test/vm/service.test.ts
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import manifest from '../../package.json' with { type: 'json' };
import { bootHead, HOME, KIT, nvlinkNode, SETTINGS, UNIT, UNPACKED } from './machine.ts';

const PEERS = '/etc/nvidia-imex/nodes_config.cfg';
const DROP_INS = `/etc/systemd/system/${UNIT}.service.d`;
const [PEER, OWN] = ['127.20.0.2', '127.20.0.1'];
const HEALTH_SCRIPT = 'systemctl is-active nvidia-imex || systemctl restart nvidia-imex';
/** Like NVIDIA's, with a process that only sleeps. */
const NVIDIA_UNIT = `[Service]
Type=forking
ExecStart=/bin/sh -c "sleep 86399 &"
[Install]
WantedBy=multi-user.target`;

const guest = await bootHead();
after(() => guest.powerOff());
const node = nvlinkNode(guest);

const starts = async () => (await node.events('start')).length;
const nvidiaPids = async () => (await node.attempt("pgrep -fx 'sleep 86399'")).output;
const untilStates = (states) => node.until(`[ "$(systemctl is-active ${UNIT} nvidia-imex | xargs)" = '${states}' ]`);
const untilServing = (count) =>
  node.until(`[ "$(grep -c '"event":"serving"' /run/imex/journal.jsonl)" -eq ${count} ]; ${UNIT} check`);
const nodesFile = async () => (await node.run(`cat /run/${UNIT}/nodes.cfg`)).split('\n');

/** A node with NVIDIA's package, and ours on top. `before` runs between the two. */
async function freshNode({ deb = 'package.deb', before = '' } = {}) {
  await node.run(`
    if [ -e ${SETTINGS} ]; then systemctl stop ${UNIT} nvidia-imex || true; dpkg --purge ${UNIT}; fi
    rm -rf ${DROP_INS} /etc/systemd/system/*.wants/nvidia-imex.service
    mkdir -p /etc/nvidia-imex ${DROP_INS}
    echo '${NVIDIA_UNIT}' >/usr/lib/systemd/system/nvidia-imex.service
    echo '127.0.0.1 localhost' | tee /etc/hosts >/root/hosts
    printf '${PEER}\\n${OWN}\\n' >${PEERS}
    ip address replace ${OWN}/32 dev lo
    ${before}`);
  return node.install(deb);
}

test("with no setting it takes the place of NVIDIA's unit, answers to that name, and gives it back", async () => {
  const said = await freshNode({ before: 'systemctl enable --now nvidia-imex' });
  assert.match(said, /No problem found/);
  assert.match(await nvidiaPids(), /^\d+$/);
  assert.equal(await node.run(`dpkg --verify ${UNIT}`), '');

  await node.run(`systemctl enable --now ${UNIT}`);
  await untilServing(1);
  await untilStates('active active');
  assert.deepEqual([await nvidiaPids(), await nodesFile()], ['', [PEER, OWN]]);
  await node.until(`systemctl status ${UNIT} | grep 'Status: "Ready IMEXReady: .*; index 1, 1 peer'`);
  const imex = await node.imexPids();
  await node.run(`grep -z ^KRB5_CLIENT_KTNAME=/etc/krb5.keytab /proc/${imex}/environ
    touch /proc/${imex}/root/tmp/ticket; rm /tmp/ticket`);

  await node.run(`${HEALTH_SCRIPT}; systemctl start nvidia-imex
    systemctl disable nvidia-imex; systemctl enable nvidia-imex; systemctl is-enabled ${UNIT}`);
  assert.deepEqual([await node.imexPids(), await nvidiaPids()], [imex, '']);

  await node.run('systemctl restart nvidia-imex');
  await untilServing(2);
  await untilStates('active active');
  await node.run('systemctl stop nvidia-imex');
  await untilStates('inactive inactive');
  assert.equal(await node.imexPids(), '');
  await node.run(HEALTH_SCRIPT);
  await untilServing(3);
  assert.equal(await nvidiaPids(), '');

  await node.run(`systemctl disable --now ${UNIT}
    rm /run/systemd/system/*.d/zz-${UNIT}.conf; systemctl daemon-reload; systemctl enable --now nvidia-imex`);
  await untilStates('inactive active');
  assert.match(await nvidiaPids(), /^\d+$/);
});

test('IMEX outlives a killed supervisor, an edit of the list, and an attempt to remove the package', async () => {
  await freshNode();
  // Settings as people write them, and a list that has this node under Debian's line for its own name.
  await node.run(`printf 'PATH=$PATH:/opt/x\\r\\nexport imex_set=LOG_LEVEL=3 # for a while\\r\\n' >>${SETTINGS}
    echo '127.0.1.1 tray-2' >>/etc/hosts; echo NODE_ADDRESS=${OWN} >>${SETTINGS}; echo '${PEER}, tray-2' >${PEERS}
    printf '[Service]\\nWatchdogSec=10min\\n' >${DROP_INS}/watchdog.conf
    systemctl daemon-reload; systemctl start ${UNIT}`);
  await untilServing(1);
  await node.run(`grep -x LOG_LEVEL=3 /run/${UNIT}/imexd.cfg`);
  assert.match((await node.events('serving'))[0], new RegExp(`"${PEER}","${OWN}"`));
  assert.equal(await node.show('WatchdogUSec'), '0');
  const [imex, supervisor] = [await node.imexPids(), await node.supervisorPid()];

  await node.run(`printf '${OWN}\\n${PEER}\\n' >${PEERS}; kill -KILL ${supervisor}`);
  await node.untilSupervisorAfter(supervisor);
  await node.until(`systemctl status ${UNIT} | grep "Status: .*waits for 'systemctl reload"`);
  const removal = await node.attempt(`dpkg --remove ${UNIT}`);
  assert.match(removal.output, /not removed, because that would end IMEX/);
  assert.deepEqual([removal.passed, await node.imexPids(), await starts()], [false, imex, 1]);

  await node.run('systemctl reload nvidia-imex');
  await untilServing(2);
  assert.deepEqual(await nodesFile(), [OWN, PEER]);
});

test("NVIDIA's name follows the unit through a start of both, a killed keeper and a bad setting", async () => {
  await freshNode();
  const probe = 'rm -f /dev/stand-in; mknod /dev/stand-in c 4 64 && : >/dev/stand-in && ! touch /usr/bin/planted';
  // The sandbox lets a device node be made and opened, and keeps /usr read-only.
  await node.run(`printf '[Service]\\nExecStartPre=/bin/sh -c "${probe}"\\n' >${DROP_INS}/probe.conf
    systemctl daemon-reload`);
  // As at the boot of a node that has both enabled.
  await node.run(`systemctl start --no-block nvidia-imex ${UNIT}`);
  await untilServing(1);
  await untilStates('active active');
  assert.equal(await nvidiaPids(), '');
  await node.run(`kill -KILL ${await node.show('MainPID')}`);
  await untilServing(2);
  await untilStates('active active');

  await node.run(`echo IMEX_SET=DAEMONIZE=1 >>${SETTINGS}; kill -KILL ${await node.show('MainPID')}`);
  await node.until(`[ "$(systemctl show --value -p ExecMainStatus ${UNIT})" = 2 ]`);
  await untilStates('failed inactive');
  await node.until(`journalctl -t ${UNIT} | grep 'leave out DAEMONIZE'`);
});

test('an upgrade from 0.2.0 keeps IMEX, and its slot names through a restart; a purge leaves nothing', async () => {
  await freshNode({ deb: 'released.deb' });
  await node.run(`systemctl enable --now ${UNIT}`);
  await untilServing(1);
  const [imex, supervisor, names] = [await node.imexPids(), await node.supervisorPid(), await nodesFile()];
  assert.equal(names[0], `${UNIT}-0000`);

  const said = await node.run(`dpkg -i ${KIT}/package.deb`);
  assert.match(said, /keeps its slot names.*runs on.*No problem found/s);
  const view = await node.untilSupervisorAfter(supervisor);
  assert.deepEqual([view.version, view.pending, String(view.child.pid)], [manifest.version, null, imex]);
  await untilStates('active active');
  await node.run(HEALTH_SCRIPT);
  assert.deepEqual([await node.imexPids(), await starts()], [imex, 1]);

  await node.run(`systemctl restart ${UNIT}`);
  await untilServing(2);
  assert.deepEqual(await nodesFile(), names);
  await node.run('cmp /etc/hosts /root/hosts');

  // The line is one that a killed service without a mount namespace would leave.
  await node.run(`systemctl stop ${UNIT}; printf '${PEER}\\t${UNIT}-0000\\n' >>/etc/hosts; dpkg --purge ${UNIT}
    cmp /etc/hosts /root/hosts`);
  const left = `${HOME} ${SETTINGS} /etc/${UNIT} /etc/systemd/system/*.wants/${UNIT}* /run/systemd/system/*/*${UNIT}*`;
  assert.equal((await node.attempt(`ls -d ${left} 2>/dev/null`)).output, '');
  assert.equal(await node.show('Type', 'nvidia-imex'), 'forking');
});

test('the tree of the .tar.gz runs where it is unpacked, on its own Node', async () =>
  assert.equal(await node.run(`${UNPACKED}/bin/kubectl-computedomain --version`), manifest.version));
