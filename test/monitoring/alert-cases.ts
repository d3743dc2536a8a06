// Input for `promtool test rules`. A scene has series, with one sample a minute, and the time `at` which it is judged.
// A scene that fires raises its alert's `labels` and `summary`, or else the list in its own `raises`.

export const TARGET = { job: 'compute-domain-daemon', node: 'a', domain_uid: 'u', clique: 'c', pod: 'p' };
const DOMAIN = { domain_namespace: 'team', domain: 'training' };
const DAEMON = { ...TARGET, ...DOMAIN };
const CLIQUE = { domain_uid: 'u', clique: 'c', ...DOMAIN };

const member = (more = '') => `member_info{domain_namespace="team",domain="training"${more}}`;
/** Every scene has this series, unless it gives its own `members`. */
export const MEMBERS = { [member(',index="0"')]: '1x60' };
const TWO_MEMBERS = { ...MEMBERS, [member(',index="1",node="b",pod="q"')]: '1x60' };

const EXITS = 'imex_restarts_total{reason="exited"}';
const CONTACT = 'last_api_contact_timestamp_seconds';
const UNREADY = 'up{job="compute-domain-daemon-unready"}';
const WAITING =
  'kube_pod_container_status_waiting_reason{container="compute-domain-daemon",reason="ContainerCreating"}';
const UID = '5dce715f-c470-416b-9d22-7a1b8c4064a3';

function deadMemberScenes(action, otherAction, labels, summary) {
  const counter = (name, peer = 'z') => `dead_members_by_node_total{action="${name}",peer_node="${peer}"}`;
  const named = counter(action);
  const old = { process_start_time_seconds: '-5000x60', ready: '1x60' };
  const young = { process_start_time_seconds: '0x60', ready: '1x60' };
  return {
    labels: { ...labels, peer_node: 'z' },
    summary,
    fires: {
      'a daemon names it': { at: '12m', [named]: '_x11 1x50', ...old },
      'it lasts a quarter of an hour': { at: '24m', [named]: '_x11 1x50', ...old },
      'another died long before': { at: '32m', [counter(action, 'y')]: '1x40', [named]: '_x31 1x9', ...old },
      'it dies again': { at: '32m', [named]: '1x30 2x9', ...old },
      'it counted before its first scrape': { at: '2m', [named]: '1x60', ...young },
    },
    quiet: {
      'it was long ago': { at: '32m', [named]: '_x11 1x50', ...young },
      'Prometheus is new, and the count is old': { at: '2m', [named]: '1x60', ...old },
      'it was the other action': { at: '12m', [counter(otherAction)]: '_x11 1x50', ...young },
    },
  };
}

const TRAYS = [...'abcdefgh'];

/**
 * The series of a rack of 8 for an hour. `cuts` are pairs of trays, such as `'ab'`. `silent` trays are not scraped
 * after the first minutes, `notReady` ones have such an entry, and `more(tray)` gives further series by name.
 */
export function rack({ cuts = [], silent = '', notReady = '', more = () => ({}) }) {
  const series = TRAYS.flatMap((tray) => {
    const own = {
      [member()]: 1,
      ready: Number(!notReady.includes(tray) || silent.includes(tray)),
      process_start_time_seconds: -5000,
      ...more(tray),
    };
    for (const [index, peer] of TRAYS.entries()) {
      if (peer === tray) continue;
      const status = notReady.includes(peer) ? 'NotReady' : 'Ready';
      own[`peer_info{index="${index}",peer_node="${peer}",status="${status}"}`] = 1;
      own[`peer_connected{index="${index}"}`] = Number(!cuts.includes(tray + peer) && !cuts.includes(peer + tray));
    }
    const isSilent = silent.includes(tray);
    const values = (value) => (typeof value === 'string' ? value : isSilent ? `${value} stale` : `${value}x60`);
    const onTray = (name) =>
      name.replace(/(?:{(.*)})?$/, (_, labels) => `{node="${tray}",pod="${tray}",${labels ?? ''}}`);
    return Object.entries({ ...own, up: isSilent ? '1 0x60' : 1 }).map(([name, value]) => [
      onTray(name),
      values(value),
    ]);
  });
  return { members: {}, ...Object.fromEntries(series) };
}

const cutOff = (tray) => TRAYS.filter((other) => other !== tray).map((other) => tray + other);
const heldBy = (culprit, trays) => (tray) => (trays.includes(tray) ? { [`held{culprit="${culprit}"}`]: 1 } : {});

/** Faults of one tray, and the one alert of all that each may raise. */
export const ONE_BAD_TRAY = {
  'it is cut off from its peers': ['PeerUnconnected', rack({ cuts: cutOff('h') })],
  'it is cut off from Prometheus too': ['PeerUnconnected', rack({ cuts: cutOff('h'), silent: 'h' })],
  'it drops packets, which hangs every query': [
    'PeerUnconnected',
    rack({ cuts: cutOff('h'), more: () => ({ connections_unknown: 1 }) }),
  ],
  'it has died': [
    'MemberDead',
    rack({
      cuts: cutOff('h'),
      silent: 'h',
      notReady: 'h',
      more: (tray) => (tray === 'a' ? { 'dead_members_by_node_total{action="marked",peer_node="h"}': '_ _ 1x60' } : {}),
    }),
  ],
  'its IMEX is stopped': ['MemberNotReady', rack({ cuts: cutOff('h'), notReady: 'h' })],
  'it is held': ['JobHeld', rack({ cuts: cutOff('h'), notReady: 'h', more: heldBy('h', 'h') })],
  'it holds all the others': [
    'JobHeld',
    rack({ cuts: cutOff('h'), notReady: 'abcdefg', more: heldBy('h', 'abcdefg') }),
  ],
};

const lost = (culprit, count) => [
  { ...CLIQUE, culprit },
  `team/training: IMEX on ${culprit} has no connection to ${count} peers.`,
];
const among = (trays) => [CLIQUE, `team/training: IMEX has broken links among: ${trays}`];
const cannotStart = 'The daemon pod p cannot start on a, so the workload there waits.';
const notReady = 'a has been NotReady for five minutes.';

export const CASES = {
  ComputeDomainDaemonCannotStart: {
    labels: { node: 'a', pod: 'p', domain_uid: 'u', ...DOMAIN },
    summary: `team/training: ${cannotStart}`,
    fires: {
      'its image cannot be pulled': { at: '6m', [UNREADY]: '0x10', up: '0x10' },
      'no daemon of the domain has ever started': {
        at: '6m',
        [UNREADY]: '0x10',
        members: {},
        raises: [[{ node: 'a', pod: 'p', domain_uid: 'u' }, cannotStart]],
      },
      'it has no address': {
        at: '6m',
        [WAITING]: '1x10',
        [`kube_pod_info{created_by_name="computedomain-daemon-${UID}"}`]: '1x10',
        members: { [member(`,domain_uid="${UID}"`)]: '1x10' },
        raises: [[{ node: 'a', pod: 'p', domain_uid: UID, ...DOMAIN }, `team/training: ${cannotStart}`]],
      },
      'both sources know of it': { at: '6m', [UNREADY]: '0x10', [WAITING]: '1x10', kube_pod_info: '1x10' },
    },
    quiet: {
      'the pull takes three minutes': { at: '6m', [UNREADY]: '0x3 stale', up: '0x3 1x10' },
      'it is a healthy Go daemon': { at: '9m', up: '0x10', kube_pod_info: '1x10' },
      'it runs, and is NotReady': { at: '9m', [UNREADY]: '1x10', up: '1x10' },
      'its node has died': { at: '9m', [UNREADY]: '_ _ 0x10', up: '1 1 0x10' },
    },
  },
  ComputeDomainMemberNotReady: {
    labels: DAEMON,
    summary: `team/training: ${notReady}`,
    fires: {
      'it stays NotReady': { at: '8m', ready: '1 1 0x10' },
      'its index changes meanwhile': {
        at: '6m',
        ready: '0x10',
        members: { [member()]: '1x2', [member(',index="3"')]: '_x3 1x10' },
      },
      'it is a static daemon, or on a plain host': {
        at: '6m',
        ready: '0x10',
        members: { member_info: '1x10' },
        raises: [[TARGET, notReady]],
      },
    },
    quiet: { 'it is starting': { at: '3m', ready: '0x3 1x10' }, 'it is Ready': { at: '8m', ready: '1x10' } },
  },
  ComputeDomainDaemonDown: {
    labels: DAEMON,
    summary: 'team/training: The daemon on a no longer answers scrapes.',
    fires: { 'its node has died': { at: '50m', up: '1 1 0x60', members: { [member()]: '1 1 stale' } } },
    quiet: {
      'it is the Go daemon': { at: '9m', up: '0x10' },
      'it has missed a few': { at: '4m', up: '1 1 0 0 0 1' },
      'it is another job': { at: '9m', 'up{job="other"}': '1 1 0x10' },
      'its Slurm job has ended': {
        at: '9m',
        'up{per_job="true"}': '1 1 0x10',
        members: { 'member_info{per_job="true"}': '1 1 stale' },
      },
    },
  },
  ComputeDomainSupervisorKeepsRestarting: {
    labels: DAEMON,
    summary: 'team/training: The supervisor on a keeps restarting. IMEX runs on.',
    fires: { 'it is killed every two minutes': { at: '8m', supervisor_restarts_total: '0 0 1 1 2 2 3 3 4' } },
    quiet: {
      'it was upgraded once': { at: '10m', supervisor_restarts_total: '0x5 1x10' },
      'it has settled': { at: '25m', supervisor_restarts_total: '0+1x5 5x30' },
    },
  },
  ComputeDomainMemberDead: deadMemberScenes(
    'marked',
    'removed',
    CLIQUE,
    'team/training: In clique c, z is dead, and a peer has marked it NotReady.',
  ),
  ComputeDomainMemberRemoved: deadMemberScenes(
    'removed',
    'marked',
    { ...CLIQUE, node: 'a' },
    'team/training: a has replaced z, which is dead, in clique c.',
  ),
  ComputeDomainCliqueDegraded: {
    labels: { ...CLIQUE, peer_node: 'z' },
    summary: 'team/training: In clique c, the entry of z has been NotReady for 15 minutes.',
    fires: {
      'two members see it': {
        at: '16m',
        members: TWO_MEMBERS,
        'peer_info{status="NotReady",index="2",peer_node="z"}': '1x20',
        'peer_info{status="NotReady",index="2",peer_node="z",node="b",pod="q"}': '1x20',
      },
    },
    quiet: {
      'it has been ten minutes': { at: '10m', 'peer_info{status="NotReady",index="2",peer_node="z"}': '1x20' },
      'all are Ready': {
        at: '16m',
        'peer_info{status="Ready",index="2",peer_node="z"}': '1x20',
      },
    },
  },
  ComputeDomainPeerUnconnected: {
    fires: {
      'one tray is cut off': { at: '6m', ...rack({ cuts: cutOff('h') }), raises: [lost('h', 7)] },
      'two trays are cut off': {
        at: '6m',
        ...rack({ cuts: [...cutOff('g'), ...cutOff('h')] }),
        raises: [lost('g', 7), lost('h', 7)],
      },
      'one link is broken': { at: '6m', ...rack({ cuts: ['bd'] }), raises: [among('b d')] },
      'a tray and a link': {
        at: '6m',
        ...rack({ cuts: [...cutOff('h'), 'bd'] }),
        raises: [lost('h', 7), among('b d')],
      },
      'one end alone reports it, on a plain host': {
        at: '6m',
        members: { member_info: '1x10' },
        'peer_connected{index="2"}': '0x10',
        'peer_info{index="2",peer_node="z",status="Unknown"}': '1x10',
        raises: [[{ domain_uid: 'u', clique: 'c' }, 'IMEX has broken links among: a z']],
      },
    },
    quiet: {
      'it has been three minutes': { at: '3m', ...rack({ cuts: ['ab'] }) },
      'all are connected': { at: '6m', ...rack({}) },
    },
  },
  ComputeDomainJobHeld: {
    labels: { ...CLIQUE, culprit: 'h' },
    summary: 'team/training: The job cannot start on 7 of its nodes, because h is cut off.',
    fires: {
      'one tray holds seven': { at: '3m', ...ONE_BAD_TRAY['it holds all the others'][1] },
      'no end of the link is the culprit': {
        at: '3m',
        held: '1x5',
        raises: [
          [CLIQUE, 'team/training: The job cannot start on 1 of its nodes, because a link is broken in clique c.'],
        ],
      },
    },
    quiet: { 'it was short': { at: '3m', held: '0 1 1 0' } },
  },
  ComputeDomainReleasedUnproved: {
    labels: CLIQUE,
    summary: 'team/training: The job was started with no proof that IMEX is connected on: b c',
    fires: { two: { at: '1m', ...rack({ more: (tray) => ({ released_unproved: Number('bc'.includes(tray)) }) }) } },
    quiet: { 'it has been proved since': { at: '3m', released_unproved: '1 1 0 0' } },
  },
  ComputeDomainConnectionsUnknown: {
    labels: CLIQUE,
    summary: 'team/training: nvidia-imex-ctl -N hangs or fails on: a',
    fires: { 'it stays so': { at: '6m', connections_unknown: '1x10', ready: '1x10' } },
    quiet: {
      'it has failed twice': { at: '6m', connections_unknown: '0x3 1 1 0', ready: '1x10' },
      'IMEX itself is down': { at: '6m', connections_unknown: '1x10', ready: '0x10' },
    },
  },
  ComputeDomainRunsAnotherDaemon: {
    labels: { domain_uid: 'u' },
    summary: 'The domain with UID u runs another daemon, or Prometheus cannot reach its pods.',
    fires: { 'two Ready pods never answer': { at: '6m', members: {}, up: '0x10', 'up{pod="q"}': '0x10' } },
    quiet: {
      'it used to answer': { at: '9m', up: '1 1 0x10' },
      'it cannot start': { at: '9m', up: '0x10', [UNREADY]: '0x10' },
      'it is a plain host': { at: '9m', 'up{pod=""}': '0x10' },
    },
  },
  ComputeDomainForeignIMEX: {
    labels: DAEMON,
    summary: "team/training: Another IMEX, probably the host's own, holds the command port on a.",
    fires: { 'it stays': { at: '2m', foreign_imex: '1x5' } },
    quiet: { 'it has just come': { at: '2m', foreign_imex: '0 0 1' }, none: { at: '2m', foreign_imex: '0x5' } },
  },
  ComputeDomainIMEXKeepsExiting: {
    labels: { ...DAEMON, reason: 'exited' },
    summary: "team/training: IMEX keeps exiting on a. If its log has NV_ERR_IN_USE, the host's own IMEX is in the way.",
    fires: { 'it has exited every 30 s from the start': { at: '3m', [EXITS]: '5+2x10' } },
    quiet: {
      'it has exited once': { at: '10m', [EXITS]: '0x5 1x10' },
      'it has stopped exiting': { at: '20m', [EXITS]: '0+2x5 10x20' },
      'the supervisor restarts it': { at: '5m', 'imex_restarts_total{reason="identity"}': '0+2x10' },
    },
  },
  ComputeDomainIMEXRestarted: {
    labels: { ...DAEMON, reason: 'exited' },
    summary: 'team/training: IMEX was restarted on a (exited), so running jobs have lost its memory.',
    fires: { 'it had been ready': { at: '8m', [EXITS]: '0x5 1x30', time_to_ready_seconds: '1x40' } },
    quiet: {
      'it has never been ready': { at: '8m', [EXITS]: '0x5 1x30' },
      'it was long ago': { at: '30m', [EXITS]: '0x5 1x30', time_to_ready_seconds: '1x40' },
    },
  },
  ComputeDomainAPIUnreachable: {
    labels: DAEMON,
    summary: 'team/training: The daemon on a has not heard from the API server for ten minutes.',
    fires: { 'it hears nothing': { at: '12m', [CONTACT]: '0x20', 'state{reason="NoClique"}': '0x20' } },
    quiet: {
      'it hears something each minute': { at: '12m', [CONTACT]: '0+60x20' },
      'the outage is short': { at: '8m', [CONTACT]: '0x20' },
      'it has no clique': { at: '12m', [CONTACT]: '0x20', 'state{reason="NoClique"}': '1x20' },
    },
  },
};
