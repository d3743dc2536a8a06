const FIX_THE_IMAGE = "Check the daemon's image name, and that the node may pull it.";
const WAIT_FOR_START = "Wait for the daemon to start. If it takes more than a minute, read its pod's log.";
const CHECK_THE_NODE = 'Check that the node is up and can reach the API server.';
const ASK_THE_SCHEDULER = 'Run `kubectl describe pod` to see what the scheduler lacks.';
const RUN_AGAIN = 'End the job and run it again, so that its daemons start anew.';

const REMEDIES = new Map(
  Object.entries({
    Deleting: 'Create the domain again once it is gone.',
    JobEnded: "If the job failed, look for the cause in the domain's history.",
    NodesUnknown: "Ask for the right to list pods in the domain's namespace.",
    TooFewEntries: "Check that all the job's pods exist and claim the domain's channel.",
    TooFewPods: "Describe the job's owner to see why it has not made all its pods.",
    NotReady: "The nodes of a new job wait some seconds for each other. If it lasts, read the daemon pod's log.",
    Pending: ASK_THE_SCHEDULER,
    Unschedulable: ASK_THE_SCHEDULER,
    SchedulingGated: 'Wait until the queue admits the job.',
    NoPod: "Check that the driver's controller runs, and its kubelet plugin on that node.",
    NoEntry: "Wait for the node's daemon to start. If it does not, ask an administrator to run this command.",
    ErrImagePull: FIX_THE_IMAGE,
    ImagePullBackOff: FIX_THE_IMAGE,
    InvalidImageName: FIX_THE_IMAGE,
    ContainerCreating: WAIT_FOR_START,
    Joining: WAIT_FOR_START,
    IMEXStarting: WAIT_FOR_START,
    StaleEntry: WAIT_FOR_START,
    Terminating: 'Wait until the pod is gone.',
    PodNotReady: `${CHECK_THE_NODE} If it is, run \`compute-domain-daemon check\` in its daemon pod.`,
    NodeLost: CHECK_THE_NODE,
    Dead: 'Repair the node, or run the job on another.',
    WaitingForSlot: 'The clique is full. Use fewer nodes, or remove the dead ones.',
    WaitingForPeers: 'Give the domain exactly spec.numNodes nodes.',
    WaitingForMesh: 'The node is released as soon as its links work. Mend those that are broken.',
    IMEXStopped: 'Send SIGCONT to nvidia-imex on that node.',
    IMEXExited: "Read IMEX's last error in the daemon pod's log.",
    FilesUnwritable: "Free some space on the node's disk, or mend the mount.",
    ConnectionsUnknown: "Run `compute-domain-daemon status --local` in the daemon pod to see IMEX's answer.",
    NoClique: "Keep the job on nodes that have the label nvidia.com/gpu.clique, or check this node's NVLink fabric.",
    SeveralCliques: 'Give the pods a required pod affinity with the topology key nvidia.com/gpu.clique.',
    VersionMismatch: 'Install the same GPU driver version on these nodes.',
    MixedImages: "This ends when the older daemon pods go with the job's pods.",
    SharedIndex: RUN_AGAIN,
    ListedTwice: RUN_AGAIN,
  }),
);

/** What to do about a finding. Reasons also come from Kubernetes and from newer daemons, so there is a default. */
export function remedyFor(reason: string): string {
  return REMEDIES.get(reason) ?? "Read the log of the node's daemon pod, or ask an administrator to.";
}
