import { constants } from 'node:fs';
import { open } from 'node:fs/promises';
import { text } from 'node:stream/consumers';

/** The last `bytes` of a file. Paths come from IMEX's config too, and may name a pipe or a device. */
export async function readEnd(path: string, bytes: number): Promise<string> {
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw new Error(`${path} is not a regular file`);
    const start = Math.max(0, stats.size - bytes);
    return await text(file.createReadStream({ start, end: start + bytes - 1, autoClose: false }));
  } finally {
    await file.close();
  }
}
