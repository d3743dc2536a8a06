// What the daemon takes for granted about nvidia-imex. Set REAL_IMEX to its path to try the real one.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { constants, openSync, closeSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { createServer } from 'node:net';
import { after, before, describe, test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { execa } from 'execa';
import { DAEMON } from '../../sim/cluster/pod.ts';
import { readIfPresent } from '../../sim/host/program.ts';
import { silence } from '../../sim/host/silence.ts';
import { DEADLINE_MS, EMPTY_SLOT, Rack, REAL_IMEX, requirePrograms } from './node.ts';

const WINDOW_MS = 5000;
/** Less than the 15 s after which IMEX is reported to try again by itself. */
const PROMPT_MS = 10_000;

const results = new Map<string, string>();

function fact(name: string, nodeCount: number, check: (rack: Rack, t) => Promise<void>) {
  results.set(name, 'not tried');
  test(name, async (t) => {
    results.set(name, 'DOES NOT HOLD');
    await check(await Rack.create(t, nodeCount), t);
    results.set(name, 'holds');
  });
}

/** Takes the place of a peer, to see when IMEX first dials it. */
async function listenAs(rack: Rack, address: string) {
  const peer = { dialledAt: 0 };
  const server = createServer((socket) => {
    peer.dialledAt ||= performance.now();
    socket.destroy();
  });
  await once(server.listen(rack.peerPort, address), 'listening');
  rack.test.after(() => server.close());
  return peer;
}

async function signalUntilDialled(rack: Rack, peer: { dialledAt: number }) {
  const sentAt = performance.now();
  rack.nodes[0].program.signal('SIGUSR1');
  const tookMs = (await rack.until(() => peer.dialledAt, 'the new address to be dialled')) - sentAt;
  assert.ok(tookMs < PROMPT_MS, `It was dialled after ${Math.round(tookMs)} ms, so not because of the signal`);
}

/** The local ends of this machine's established connections to an IPv4 address and port. */
function connectionsTo(address: string, port: number) {
  const hex = (number: number, digits: number) => number.toString(16).toUpperCase().padStart(digits, '0');
  const remote = `${hex(Buffer.from(address.split('.').map(Number)).readUInt32LE(), 8)}:${hex(port, 4)}`;
  // gRPC reaches an IPv4 address through an IPv6 socket where it can.
  const tables = ['/proc/net/tcp', '/proc/net/tcp6'].map(readIfPresent).join('');
  const sockets = tables.split('\n').map((line) => line.trim().split(/\s+/));
  return sockets.filter(([, , to, state]) => to?.endsWith(remote) && state === '01').map(([, from]) => from);
}

const connectionsOf = (row) => Object.values(row.connections).map(({ status }) => status);

describe(`facts about ${REAL_IMEX || 'the simulated IMEX'}`, { concurrency: 3 }, () => {
  before(requirePrograms);
  after(() => {
    if (REAL_IMEX) for (const [name, result] of results) console.log(`${result.padEnd(14)} ${name}`);
  });

  fact('a SIGUSR1 within 5 s of the last is dropped, and a later one is handled', 3, async (rack) => {
    const [own, first, second] = rack.addresses;
    const [node] = rack.nodes;
    const peers = [await listenAs(rack, first), await listenAs(rack, second)];
    await node.startReady([own, EMPTY_SLOT, EMPTY_SLOT]);
    node.resolve([own, first, EMPTY_SLOT]);
    await signalUntilDialled(rack, peers[0]);
    node.resolve([own, first, second]);
    node.program.signal('SIGUSR1');
    // The window is the fact, and nothing shows its end.
    await delay(peers[0].dialledAt + WINDOW_MS + 200 - performance.now());
    assert.equal(peers[1].dialledAt, 0, 'The second address was dialled inside the window');
    await signalUntilDialled(rack, peers[1]);
  });

  fact('a SIGUSR1 before it has read its config kills it', 1, async (rack) => {
    const [node] = rack.nodes;
    node.listSlots(rack.addresses);
    // A pipe for a config holds it at that point.
    await execa('mkfifo', [node.path('pipe')]);
    node.start('pipe');
    const pipe = await rack.until(
      () => openSync(node.path('pipe'), constants.O_WRONLY | constants.O_NONBLOCK),
      'IMEX to open its config',
    );
    writeSync(pipe, node.configure());
    node.program.signal('SIGUSR1');
    closeSync(pipe);
    assert.equal((await node.untilExit()).signal, 'SIGUSR1');
  });

  fact('SIGUSR1 resolves the names again, and the nodes file is not read again', 2, async (rack) => {
    const [node] = rack.nodes;
    const peer = await listenAs(rack, rack.addresses[1]);
    await node.startReady([node.address, EMPTY_SLOT]);
    node.resolve(rack.addresses);
    node.list(['slot-0']);
    await signalUntilDialled(rack, peer);
    assert.equal(node.program.exit, undefined);
  });

  fact('SIGUSR1 restarts an outgoing connection that works', 2, async (rack) => {
    const [a, b] = rack.nodes;
    // Only `a` knows `b`, so each connection to its peer port is one that `a` has opened.
    await b.startReady([EMPTY_SLOT, b.address]);
    await a.startReady([a.address, b.address]);
    const first = await rack.until(() => connectionsTo(b.address, rack.peerPort)[0], 'a connection');
    a.program.signal('SIGUSR1');
    await rack.until(() => {
      const now = connectionsTo(b.address, rack.peerPort);
      return now.length > 0 && !now.includes(first);
    }, 'another connection in its place');
  });

  fact('with no log file, a healthy start prints two warnings', 1, async (rack) => {
    const [node] = rack.nodes;
    await node.startReady(rack.addresses);
    assert.equal(readFileSync(node.path('log'), 'utf8').match(/^WARNING: failed to/gm).length, 2);
  });

  fact('-N asks each line of the nodes file that its own config names, and fails without one', 2, async (rack) => {
    const [a, b] = rack.nodes;
    await a.startReady([a.address]);
    b.list([a.address]);
    assert.equal((await b.domain()).nodes[0].status, 'READY');
    a.list(rack.addresses);
    assert.deepEqual(
      Object.values((await a.domain()).nodes).map(({ host }) => host),
      rack.addresses,
    );
    rmSync(a.path('nodes'));
    assert.equal((await a.ctl(['-N', '-j'])).exitCode, 255);
  });

  fact('-N waits for a node that drops packets, and then shows the others', 2, async (rack, t) => {
    const [node, dark] = rack.nodes;
    t.after(await silence(dark.address, [rack.peerPort, rack.commandPort]));
    await node.startReady(rack.addresses);
    const began = performance.now();
    const { nodes } = await node.domain();
    assert.ok(performance.now() - began > PROMPT_MS);
    assert.deepEqual([nodes[0].status, nodes[1].status], ['READY', 'UNAVAILABLE']);
  });

  fact('after a SIGUSR1 for a peer that has joined, the whole domain is UP', 3, async (rack) => {
    const [a, b, c] = rack.nodes;
    await Promise.all([a, b].map((node) => node.startReady([a.address, b.address, EMPTY_SLOT])));
    await a.untilConnection(0, 1, 'CONNECTED');
    await c.startReady(rack.addresses);
    for (const node of [a, b]) {
      node.resolve(rack.addresses);
      node.program.signal('SIGUSR1');
    }
    await a.untilDomain(({ status }) => status === 'UP', 'UP');
  });

  fact('it stays in the foreground, is READY with no peer, and ends cleanly on SIGTERM', 2, async (rack) => {
    const [node] = rack.nodes;
    await node.startReady(rack.addresses);
    assert.equal(node.program.exit, undefined);
    node.program.signal('SIGTERM');
    assert.deepEqual(await node.untilExit(), { code: 0, signal: null });
    assert.notEqual((await node.ctl(['-q'])).stdout.trim(), 'READY');
  });

  fact('a stopped IMEX is not READY, and is again when it continues', 1, async (rack) => {
    const [node] = rack.nodes;
    await node.startReady(rack.addresses);
    node.program.signal('SIGSTOP');
    assert.notEqual((await node.ctl(['-q'], 'config', 2000)).stdout.trim(), 'READY');
    node.program.signal('SIGCONT');
    await node.untilReady();
  });

  fact('it exits, and says why, if no entry is its own address', 2, async (rack, t) => {
    const [node, other] = rack.nodes;
    node.listSlots([other.address, EMPTY_SLOT]);
    node.start();
    assert.ok((await node.untilExit()).code > 0);
    const said = readFileSync(node.path('log'), 'utf8').trim();
    assert.notEqual(said, '');
    t.diagnostic(`Its last line: ${said.split('\n').at(-1)}`);
  });

  fact('a second IMEX on a node exits, and the first runs on', 1, async (rack) => {
    const [node] = rack.nodes;
    await node.startReady(rack.addresses);
    const first = node.program;
    assert.ok((await node.untilExit(node.start())).code > 0);
    await node.untilReady();
    assert.equal(first.exit, undefined);
  });

  fact('in JSON, rows and connections go by position, and a whole domain is CONNECTED and UP', 2, async (rack) => {
    for (const node of rack.nodes) node.list(rack.addresses);
    await Promise.all(rack.nodes.map((node) => node.startReady()));
    const { nodes } = await rack.nodes[1].untilDomain(({ status }) => status === 'UP', 'UP');
    for (const [own, host] of rack.addresses.entries()) {
      assert.deepEqual([nodes[own].host, nodes[own].status, nodes[own].version], [host, 'READY', 'NO_GPU']);
      const { host: peer, status } = nodes[own].connections[1 - own];
      assert.deepEqual([peer, status], [rack.addresses[1 - own], 'CONNECTED']);
    }
  });

  fact('an absent peer is NEVER_CONNECTED, and its row is UNAVAILABLE and all INVALID', 2, async (rack) => {
    const node = rack.nodes[1];
    await node.startReady(rack.addresses);
    const { nodes } = await node.untilConnection(1, 0, 'NEVER_CONNECTED');
    assert.deepEqual([nodes[0].status, nodes[1].status], ['UNAVAILABLE', 'READY']);
    assert.deepEqual(connectionsOf(nodes[0]), ['INVALID', 'INVALID']);
  });

  fact('a lost peer is RECOVERING, and is connected again without a signal', 2, async (rack) => {
    const [a, b] = rack.nodes;
    await Promise.all(rack.nodes.map((node) => node.startReady(rack.addresses)));
    await a.untilConnection(0, 1, 'CONNECTED');
    await b.program.kill();
    await a.untilConnection(0, 1, 'RECOVERING');
    await a.untilReady();
    await b.startReady();
    await a.untilConnection(0, 1, 'CONNECTED');
  });

  fact('with an empty slot the domain is DEGRADED, and the filled slots connect', 2, async (rack) => {
    const [a, b] = rack.nodes;
    await Promise.all(rack.nodes.map((node) => node.startReady([a.address, EMPTY_SLOT, b.address, EMPTY_SLOT])));
    await b.untilConnection(2, 0, 'CONNECTED');
    assert.equal((await a.untilConnection(0, 2, 'CONNECTED')).status, 'DEGRADED');
  });

  for (const [how, secondList] of [
    ['order', ([a, b]) => [b, a]],
    ['spelling', ([a]) => [a, 'slot-1']],
    ['length', (addresses) => [...addresses, EMPTY_SLOT]],
  ]) {
    fact(`nodes files that differ in ${how} give a mismatch`, 2, async (rack, t) => {
      const [a, b] = rack.nodes;
      a.list(rack.addresses);
      b.list(secondList(rack.addresses));
      b.resolve(rack.addresses);
      await Promise.all(rack.nodes.map((node) => node.startReady()));
      const { nodes } = await a.untilDomain(
        (domain) => /MISMATCH/.test(connectionsOf(domain.nodes[0])[1]),
        'a mismatch',
      );
      t.diagnostic(`It is spelt ${connectionsOf(nodes[0])[1]}`);
    });
  }

  fact('queries are answered at the command address alone, whoever wrote the config', 2, async (rack) => {
    const [node, other] = rack.nodes;
    await node.startReady([node.address]);
    other.list([other.address]);
    assert.notEqual((await other.ctl(['-q'])).stdout.trim(), 'READY');
    other.configure({ IMEX_CMD_BIND_INTERFACE_IP: node.address });
    await other.untilReady();
  });

  fact("with no command address, queries are answered at the node's address and on loopback", 1, async (rack) => {
    const [node] = rack.nodes;
    node.listSlots(rack.addresses);
    node.configure({ IMEX_CMD_BIND_INTERFACE_IP: '' }, 'unbound');
    node.configure({ IMEX_CMD_BIND_INTERFACE_IP: '127.0.0.1' }, 'loopback');
    node.start('unbound');
    await node.untilReady();
    await node.untilReady('loopback');
  });

  fact('with a loopback command address, a connected node is UNAVAILABLE to -N', 2, async (rack) => {
    const [a, b] = rack.nodes;
    b.configure({ IMEX_CMD_BIND_INTERFACE_IP: '127.0.0.1' });
    await Promise.all(rack.nodes.map((node) => node.startReady(rack.addresses)));
    assert.equal((await a.untilConnection(0, 1, 'CONNECTED')).nodes[1].status, 'UNAVAILABLE');
  });

  fact('the daemon forms a domain of three on it, and the last join restarts no IMEX', 3, async (rack) => {
    const [a, b] = rack.nodes;
    const settings = (node) => ({
      PEERS_FILE: node.path('peers'),
      NODE_ADDRESS: node.address,
      PEER_NAMES: 'scoped',
      HOST_IMEX_CONFIG: node.path('config'),
      RUNTIME_DIR: node.path('run'),
      HTTP_ENDPOINT: '',
    });
    async function connected(node, peers: string) {
      const wait = ['check', '--wait', `${DEADLINE_MS}ms`, '--peers'];
      const env = { ...node.env, ...settings(node) };
      const { all } = await execa(DAEMON, wait, { env, extendEnv: false, all: true, reject: false });
      const log = readFileSync(node.path('log'), 'utf8');
      assert.match(all, new RegExp(`^Ready .*connected to ${peers}$`), `${all}\n${log}`);
    }
    const imexOf = async (node) => (await execa('pgrep', ['-f', `${node.path('run')}/imexd.cfg --nogpu`])).stdout;

    for (const node of [a, b]) {
      node.list([a.address, b.address], 'peers');
      node.run(DAEMON, ['run'], settings(node));
    }
    await Promise.all([a, b].map((node) => connected(node, '1 peer')));
    const pids = await Promise.all([a, b].map(imexOf));

    for (const node of rack.nodes) node.list(rack.addresses, 'peers');
    rack.nodes[2].run(DAEMON, ['run'], settings(rack.nodes[2]));
    await Promise.all(rack.nodes.map((node) => connected(node, '2 peers')));
    assert.deepEqual(await Promise.all([a, b].map(imexOf)), pids);
  });
});
