import assert from 'node:assert/strict';
import { test } from 'node:test';
import { HOME, KIT, nvlinkNode, SETTINGS, UNIT, WAIT, type Shell } from './machine.ts';

const PEERS = '/etc/nvidia-imex/nodes_config.cfg';
const DROP_INS = `/etc/systemd/system/${UNIT}.service.d`;
const OWN = '127.20.0.1';

/** The package on a fixed rack. Each step starts where the last one ended, and the last removes the package. */
export function serviceSteps(guest: Shell) {
  const node = nvlinkNode(guest);
  const starts = async () => (await node.events('start')).length;

  /** IMEX, the unit and its main process must all be the same afterwards. */
  async function replaceSupervisor(how: (pid: string) => string) {
    const kept = async () => [await node.imexPids(), await starts(), await node.show('MainPID,NRestarts,ActiveState')];
    const [before, pid] = [await kept(), await node.supervisorPid()];
    assert.notEqual(pid, await node.show('MainPID'));
    await node.run(how(pid));
    const view = await node.untilSupervisorAfter(pid);
    assert.deepEqual(await kept(), before);
    assert.equal(String(view.child.pid), before[0]);
    return view;
  }

  test("installing the .deb starts nothing, and leaves NVIDIA's unit running", async () => {
    await node.run(`printf '[Service]\\nExecStart=/bin/sleep infinity\\n' >/etc/systemd/system/nvidia-imex.service
      systemctl start nvidia-imex`);
    await node.install();
    assert.deepEqual(
      [await node.show('ActiveState'), await node.show('ActiveState', 'nvidia-imex')],
      ['inactive', 'active'],
    );
    assert.equal(await node.run(`dpkg --verify ${UNIT}`), '');
    assert.equal(await node.run('kubectl-computedomain --version'), await node.run(`${UNIT} --version`));
  });

  test("starting it stops NVIDIA's unit, and completes though the node is not listed yet", async () => {
    await node.run(
      `printf '127.20.0.2\\n${OWN}\\n' >${PEERS}; cp /etc/hosts /root/hosts; systemctl enable --now ${UNIT}`,
    );
    assert.deepEqual(
      [await node.show('ActiveState'), await node.show('ActiveState', 'nvidia-imex')],
      ['active', 'inactive'],
    );
    await node.until(`systemctl status ${UNIT} | grep 'Status: "NotReady WaitingForSlot: .* does not list this node'`);
    assert.equal(await starts(), 0);
  });

  test("IMEX starts when the node's address appears, from the host's config, with what Kerberos needs", async () => {
    await node.run(`ip address add ${OWN}/32 dev lo; ${WAIT}`);
    await node.until(`systemctl status ${UNIT} | grep 'Status: "Ready IMEXReady: .*; index 1, 1 peer'`);
    assert.match(await node.run(`cat /run/${UNIT}/imexd.cfg`), /^DAEMONIZE=0\nLOG_LEVEL=2\n/);
    const pid = await node.imexPids();
    await node.run(`grep -z ^KRB5_CLIENT_KTNAME=/etc/krb5.keytab /proc/${pid}/environ
      touch /proc/${pid}/root/tmp/ticket; rm /tmp/ticket`);
  });

  test("slot names follow a change of the list, and the host's own look-ups know nothing of them", async () => {
    await node.run(`
      echo '127.20.0.3 other' >>/root/hosts
      cp /root/hosts /etc/hosts.draft; mv /etc/hosts.draft /etc/hosts
      sed -i s/127.20.0.2/Other/ ${PEERS}
      ${WAIT}`);
    await node.until('grep \'"reload".*127.20.0.3\' /run/imex/journal.jsonl');
    await node.run('cmp /etc/hosts /root/hosts');
    assert.equal(await starts(), 1);
  });

  test('a killed supervisor is replaced, and IMEX runs on', async () => {
    const view = await replaceSupervisor((pid) => `kill -KILL ${pid}`);
    assert.equal(view.supervisorRestarts, 1);
  });

  test('swap-supervisor starts a new one, and IMEX runs on', () => replaceSupervisor(() => `${UNIT} swap-supervisor`));

  test('a reload reaches the supervisor through the keeper, and moves the node', async () => {
    const pid = await node.supervisorPid();
    await node.run(`printf '${OWN}\\nother\\n' >${PEERS}; systemctl reload ${UNIT}; ${WAIT}`);
    await node.until(`systemctl is-active ${UNIT} | grep -x active`);
    assert.match((await node.events('serving')).at(-1), /"index":0/);
    assert.deepEqual([await node.supervisorPid(), await starts()], [pid, 2]);
  });

  test('a restart ends IMEX and starts another', async () => {
    const before = await node.imexPids();
    await node.run(`mkdir -p ${DROP_INS}; printf '[Service]\\nWatchdogSec=20\\n' >${DROP_INS}/watchdog.conf
      systemctl daemon-reload; systemctl restart ${UNIT}; ${WAIT}`);
    assert.match(await node.imexPids(), /^\d+$/);
    assert.notEqual(await node.imexPids(), before);
  });

  test("a frozen supervisor is replaced, and IMEX runs on, though a site's watchdog is shorter", async () => {
    await replaceSupervisor((pid) => `kill -STOP ${pid}`);
    await node.run(`rm ${DROP_INS}/watchdog.conf; systemctl daemon-reload`);
  });

  test("starting NVIDIA's unit stops it cleanly, and IMEX with it", async () => {
    await node.run('systemctl start nvidia-imex; cmp /etc/hosts /root/hosts');
    assert.deepEqual([await node.show('ActiveState'), await node.show('Result')], ['inactive', 'success']);
    assert.match(await node.run('tail -n 1 /run/imex/journal.jsonl'), /"shutdown"/);
    assert.equal(await node.imexPids(), '');
  });

  test('the sandbox lets a device node be made and opened, and keeps /usr read-only', async () => {
    const probe = 'mknod /dev/gpu-stand-in c 4 64 && : >/dev/gpu-stand-in && ! touch /usr/bin/planted';
    await node.run(`
      printf '[Service]\\nExecStartPre=/bin/sh -c "${probe}"\\n' >${DROP_INS}/probe.conf
      systemctl daemon-reload; systemctl start ${UNIT}; test -c /dev/gpu-stand-in
      systemctl stop ${UNIT}; rm ${DROP_INS}/probe.conf; systemctl daemon-reload`);
  });

  test('a bad setting fails the start, and is not tried again', async () => {
    await node.run(`echo IMEX_SET=DAEMONIZE=1 >>${SETTINGS}; ! systemctl start ${UNIT} || exit 1`);
    assert.deepEqual([await node.show('ActiveState'), await node.show('ExecMainStatus')], ['failed', '2']);
    await node.until(`journalctl -t ${UNIT} | grep 'leave out DAEMONIZE'`);
    await node.run(`sed -i '$d' ${SETTINGS}`);
  });

  async function assertRemoved() {
    const left = await node.attempt("pgrep -af 'compute-domain-daemo[n]|bin/nvidia-ime[x]'");
    assert.deepEqual(left, { passed: false, output: '' });
    await node.run(`cmp /etc/hosts /root/hosts; [ ! -e ${HOME} ]
      [ ! -L /etc/systemd/system/multi-user.target.wants/${UNIT}.service ]`);
  }

  test('removing the package under a running service leaves no process and no hosts line', async () => {
    // Without a mount namespace for IMEX, the slots' names go into the host's own file.
    await node.run(`printf '[Service]\\nRestrictNamespaces=yes\\nRestart=no\\n' >${DROP_INS}/namespaces.conf
      systemctl daemon-reload; systemctl start ${UNIT}; ${WAIT}; grep ${UNIT}-0000 /etc/hosts; dpkg --remove ${UNIT}`);
    await assertRemoved();
  });

  test('a new install keeps the settings, and a purge takes them, and the lines that a killed service has left', async () => {
    await node.run(`dpkg -i ${KIT}/package.deb; grep SIM_IMEX_DIR ${SETTINGS}; systemctl start ${UNIT}; ${WAIT}`);
    await node.run(`kill -KILL ${await node.show('MainPID')}`);
    await node.until(`systemctl is-failed ${UNIT}`);
    await node.run(`grep ${UNIT}-0000 /etc/hosts; dpkg --purge ${UNIT}; [ ! -e ${SETTINGS} ]; rm -r /etc/nvidia-imex`);
    await assertRemoved();
  });

  test('the .tar.gz runs where it is unpacked', async () => {
    assert.match(
      await node.run(`tar -xzf ${KIT}/package.tar.gz -C /opt; /opt/${UNIT}/bin/${UNIT} --version`),
      /^\d+\./,
    );
  });
}
