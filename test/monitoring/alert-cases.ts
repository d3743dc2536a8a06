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
  const [counter, other] = [action, otherAction].map((name) => `dead_members_total{action="${name}"}`);
  const named = `dead_members_by_node_total{action="${action}",peer_node="z"}`;
  const earlier = named.replace('"z"', '"y"');
  const old = { process_start_time_seconds: '-5000x60' };
  const young = { process_start_time_seconds: '0x60' };
  const unnamed = [[labels, summary('a member')]];
  return {
    labels: { ...labels, peer_node: 'z' },
    summary: summary('z'),
    fires: {
      'a daemon names it': { at: '12m', [counter]: '0x10 1x50', [named]: '_x11 1x50', ...old },
      'the name lasts as long as the alert': { at: '24m', [counter]: '0x10 1x50', [named]: '_x11 1x50', ...old },
      'another died long before': { at: '32m', [counter]: '1x30 2x9', [earlier]: '1x40', [named]: '_x31 1x9', ...old },
      'it dies again': { at: '32m', [counter]: '1x30 2x9', [named]: '1x30 2x9', ...old },
      'version 0.1 counts one': { at: '12m', [counter]: '0x10 1x50', ...old, raises: unnamed },
      'it counted before its first scrape': { at: '2m', [counter]: '1x60', ...young, raises: unnamed },
    },
    quiet: {
      'it was long ago': { at: '32m', [counter]: '0x10 1x50', [named]: '_x11 1x50', ...young },
      'Prometheus is new, and the count is old': { at: '2m', [counter]: '1x60', [named]: '1x60', ...old },
      'it was the other action': { at: '12m', [counter]: '0x60', [other]: '0x10 1x50', ...young },
    },
  };
}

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
    (name) => `team/training: In clique c, ${name} is dead, and a peer has marked it NotReady.`,
  ),
  ComputeDomainMemberRemoved: deadMemberScenes(
    'removed',
    'marked',
    { ...CLIQUE, node: 'a' },
    (name) => `team/training: a has replaced ${name}, which is dead, in clique c.`,
  ),
  ComputeDomainCliqueDegraded: {
    labels: { ...CLIQUE, peer_node: 'z' },
    summary: 'team/training: In clique c, the entry of z has been NotReady for 15 minutes.',
    fires: {
      'two members see it': {
        at: '16m',
        members: TWO_MEMBERS,
        'peers{status="NotReady"}': '1x20',
        'peer_info{status="NotReady",index="2",peer_node="z"}': '1x20',
        'peer_info{status="NotReady",index="2",peer_node="z",node="b",pod="q"}': '1x20',
      },
      'version 0.1 sees it': {
        at: '16m',
        'peers{status="NotReady"}': '1x20',
        raises: [[CLIQUE, 'team/training: In clique c, the entry of a member has been NotReady for 15 minutes.']],
      },
    },
    quiet: {
      'it has been ten minutes': { at: '10m', 'peers{status="NotReady"}': '1x20' },
      'all are Ready': {
        at: '16m',
        'peers{status="NotReady"}': '0x20',
        'peer_info{status="Ready",index="2",peer_node="z"}': '1x20',
      },
    },
  },
  ComputeDomainPeerUnconnected: {
    labels: { ...DAEMON, index: '2', peer_node: 'z' },
    summary: 'team/training: IMEX on a has no connection to z (index 2).',
    fires: {
      'one of two peers is not reached, and its entry changes meanwhile': {
        at: '6m',
        'peer_connected{index="1"}': '1x10',
        'peer_connected{index="2"}': '0x10',
        'peer_info{index="1",peer_node="b",status="Ready"}': '1x10',
        'peer_info{index="2",peer_node="z",status="Ready"}': '1x2',
        'peer_info{index="2",peer_node="z",status="NotReady"}': '_x3 1x10',
      },
      'version 0.1 reports it': {
        at: '6m',
        'peer_connected{index="2"}': '0x10',
        raises: [[{ ...DAEMON, index: '2' }, 'team/training: IMEX on a has no connection to a member (index 2).']],
      },
    },
    quiet: {
      'a new peer is connecting': { at: '3m', 'peer_connected{index="2"}': '0x3 1x10' },
      'it is connected': { at: '6m', 'peer_connected{index="2"}': '1x10' },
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
