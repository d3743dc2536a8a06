import { canonicalAddress, peerAddress } from '../../text/address.ts';
import { isSlotName } from '../../imex/core/names.ts';
import { quoted } from '../../text/printable.ts';

const EMPTY_SLOT = '-';
const LABEL = '[a-z\\d_](?:[a-z\\d_-]{0,61}[a-z\\d_])?';
const HOST_NAME = new RegExp(`^(?=.{1,254}$)${LABEL}(?:\\.${LABEL})*\\.?$`, 'i');
/** A resolver would take `10.1` or `0xa.1` for some address, and would ask DNS about `10.0.0.999` or `10.0.0.l`. */
const MEANT_AS_ADDRESS = /(?:^|\.)(?:\d+|0x[\da-f]*)\.?$|^(?:\d+\.){3}[^.]*$|:/i;

export interface ListedPeer {
  index: number;
  /** From 1, as an editor counts. */
  line: number;
  /** A canonical address, or a host name in lower case. */
  host: string;
  isName: boolean;
  /** The entry as the file spells it. */
  written: string;
}

/** `fault` completes a sentence that begins with the file's path. */
export type PeerList = { listed: readonly ListedPeer[] } | { fault: string };

/**
 * Reads a peers file. One bad line spoils it all, because leaving a line out would move every peer after it. A list
 * that IMEX gets as it is has no slots: neither a limit, nor empty ones.
 */
export function parsePeersFile(text: string, slots: number | 'listed'): PeerList {
  if (text.includes('\0')) return { fault: 'has NUL bytes, as UTF-16 does: save it as UTF-8 text' };
  const listed = new Map<string, ListedPeer>();
  let index = 0;
  let emptySlotLine: number | undefined;
  for (const [at, whole] of text.split(/\r{0,2}\n|\r/).entries()) {
    const line = at + 1;
    // `trim` also takes off a byte-order mark.
    const entry = (whole.split('#', 1)[0] ?? '').trim();
    if (entry === '') continue;
    const refuse = (why: string): PeerList => ({ fault: `line ${line}: ${quoted(entry)} ${why}` });
    if (slots !== 'listed' && index >= slots) {
      return refuse(
        `is one more than the ${slots} slots hold: list fewer, or raise MAX_NODES_PER_IMEX_DOMAIN on every node`,
      );
    }
    if (entry === EMPTY_SLOT) {
      emptySlotLine ??= line;
    } else {
      const address = peerAddress(entry);
      const objection = address ? undefined : objectionToName(entry);
      if (objection) return refuse(objection);
      const host = address ?? entry.toLowerCase();
      const first = listed.get(host);
      if (first) return refuse(`repeats line ${first.line}: list each node once`);
      listed.set(host, { index, line, host, isName: !address, written: entry });
    }
    index++;
  }
  // An empty file is what a reader sees between a truncation and a write.
  if (index === 0) return { fault: 'is empty: write one address or host name a line, or - alone to list nobody' };
  if (slots === 'listed' && emptySlotLine && listed.size > 0) {
    return {
      fault: `line ${emptySlotLine}: "-" is an empty slot, and PEER_NAMES=listed has none: write the node, or take the line out`,
    };
  }
  return { listed: [...listed.values()] };
}

function objectionToName(entry: string): string | undefined {
  if (/[\s,;]/.test(entry))
    return 'is more than one word: write one address or host name a line, and # before a comment';
  if (canonicalAddress(entry)) return "is an address that no peer can have: use the node's own";
  if (MEANT_AS_ADDRESS.test(entry)) {
    return 'is not a valid address: write it as 10.0.0.7 or fd00::7, with no port, zone, prefix length or leading zeros';
  }
  if (isSlotName(entry)) return "is the name of a slot: use the node's own name or address";
  if (HOST_NAME.test(entry)) return undefined;
  return 'is neither an address nor a host name: write one node a line, with no ranges or quotes';
}
