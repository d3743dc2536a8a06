import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import type { PeersContent } from './core/follower.ts';

const LARGEST_BYTES = 1024 * 1024;

/** Asynchronous, because a network file system that hangs must not stop the loop. It never rejects. */
export async function readPeersFile(path: string): Promise<PeersContent> {
  const refuse = (fault: string): PeersContent => ({ digest: fault, fault });
  try {
    if (!(await stat(path)).isFile()) return refuse('is not a regular file: put a text file there');
    // Opening a FIFO that has taken the file's place since would wait for a writer.
    const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const bytes = await buffer(file.createReadStream({ end: LARGEST_BYTES }));
    if (bytes.length > LARGEST_BYTES) return refuse('is larger than 1 MiB: check that PEERS_FILE names the right file');
    return { digest: createHash('sha256').update(bytes).digest('hex'), text: bytes.toString('utf8') };
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') return refuse('does not exist: create it, with one address or host name a line');
    return refuse(`cannot be read (${code}): check its path and permissions`);
  }
}
