// What the probes say. The state file and the socket both give these verdicts.
import { printable, shortened } from '../../text/printable.ts';
import { describeGivenUp } from './connections.ts';
import type { NodeView } from './node-view.ts';

/** So that the state file's lines fit in the disk block that it already has. */
const LONGEST_MESSAGE = 1000;

/** Why each kind of `check` fails, if it does, as `<Reason>: <message>`. The other two also fail where `plain` does. */
export function probeFailures(view: NodeView): Record<'plain' | 'imexPeers' | 'published', string | undefined> {
  return {
    plain: view.serving ? undefined : `${view.reason}: ${view.message}`,
    imexPeers: describeGivenUp(view.peers),
    published: view.unpublished ? `Unpublished: ${view.unpublished}` : undefined,
  };
}

/**
 * The state file without its deadline. The first line is `pass` or `fail`, the reason and the message. The second is
 * for `--imex-peers` and the third for `--published`, and each is `pass`, or `fail` and why.
 */
export function stateLines(view: NodeView): string {
  const { plain, imexPeers, published } = probeFailures(view);
  const lines = [
    plain ? `fail ${plain}` : `pass ${view.reason}: ${view.message}`,
    ...[imexPeers, published].map((why) => (why ? `fail ${why}` : 'pass')),
  ];
  return lines.map((line) => `${shortened(printable(line), LONGEST_MESSAGE)}\n`).join('');
}
