import { dirname } from 'node:path';
import type { Log } from '../text/log.ts';
import { messageOf } from '../text/printable.ts';

/**
 * Calls `onTouch` whenever one of the files may have changed, and once when watching has begun. Their folders are
 * watched, which also finds a rename, or the swap of a mounted Secret.
 */
export async function watchFiles(
  paths: readonly string[],
  log: Log,
  onTouch: () => void,
): Promise<() => Promise<void>> {
  const { watch } = await import('chokidar');
  const folders = new Set(paths.map((path) => dirname(path)));
  const watcher = watch([...folders], {
    ignoreInitial: true,
    depth: 0,
    // The folder's raw events cover all its files. A watch on each file could use up the kernel's limit of watches.
    ignored: (path) => !folders.has(path) && !paths.includes(path),
    followSymlinks: false,
  });
  watcher.on('all', onTouch).on('raw', onTouch).on('ready', onTouch);
  watcher.on('error', (error) => log.warn('WatchFailed', `${paths.join(', ')} cannot be watched: ${messageOf(error)}`));
  return () => watcher.close();
}
