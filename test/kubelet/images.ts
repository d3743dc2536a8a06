import { join } from 'node:path';
import { execa } from 'execa';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { buildImage, requireTools } from '../image/local-build.ts';

export const DAEMON_IMAGE = 'localhost/daemon:test';
/** The same layers, told to sleep, so that no compiler and no registry is needed for a pause program. */
export const SANDBOX_IMAGE = 'localhost/sandbox:test';

/** Builds the Dockerfile, and resolves to an OCI archive with both images. */
export async function imageArchive() {
  await requireTools();
  const { buildah } = await buildImage({});
  const sandbox = await buildah('from', '--pull-never', 'localhost/daemon');
  await buildah('config', '--entrypoint=["sleep"]', '--cmd=infinity', sandbox);
  await buildah('commit', '--rm', sandbox, 'localhost/sandbox');

  const folder = temporaryFolder('images');
  const layout = join(folder, 'layout');
  for (const image of [DAEMON_IMAGE, SANDBOX_IMAGE]) {
    await buildah('push', '--disable-compression', image.split(':')[0], `oci:${layout}:${image}`);
  }
  await execa('tar', ['-cf', join(folder, 'images.tar'), '-C', layout, '.']);
  return join(folder, 'images.tar');
}
