import type { ListWrite } from '../../core/membership/list-write.ts';
import type { Log } from '../../text/log.ts';
import type { Measure } from '../../core/model/measurement.ts';
import { quoted } from '../../text/printable.ts';

/** Says what an applied write has done to the list called `title`. */
export function tellOfWrite(write: ListWrite, title: string, log: Log, measure: Measure): void {
  if (write.kind === 'mark-dead') {
    const why = 'its pod is unready or missing, and its peer port has accepted no connection for 10 s';
    log.warn('MemberMarkedNotReady', `marked ${quoted(write.dead.node)} NotReady: ${why}`);
    measure({ kind: 'dead-member', action: 'marked' });
  } else if ('dead' in write && write.dead) {
    const why = 'its pod has been unready for DEAD_MEMBER_TIMEOUT, its address is silent, and this node replaces it';
    log.warn('MemberRemoved', `removed ${quoted(write.dead.node)} from index ${write.dead.index}: ${why}`);
    measure({ kind: 'dead-member', action: 'removed' });
  }
  if ('entry' in write) {
    const { index, address } = write.entry;
    log.info('Joined', `${write.kind === 'take-over' ? "took over this node's entry in" : 'joined'} ${title}`, {
      index,
      address,
    });
  }
  if (write.kind === 'report') log.debug('EntryWritten', `the entry says ${write.ready ? 'Ready' : 'NotReady'}`);
}
