import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { findProgram, fromCondaForge } from '../../sim/programs.ts';

export const findPrometheus = () =>
  findProgram('prometheus', {
    // Debian's is built without it.
    suits: (file) => readFileSync(file).includes('prometheus/discovery/kubernetes.'),
    advice: 'put one that has Kubernetes discovery on PATH, or micromamba',
    fetchInto: fromCondaForge('prometheus', 'prometheus'),
  });

/** conda-forge has none. Debian's package is only unpacked: installing it needs root, and starts a service. */
export const findPromtool = () =>
  findProgram('promtool', {
    advice: 'put it on PATH, or on Debian or Ubuntu run `apt-get update`',
    async fetchInto(cwd) {
      // Older releases have it in the server's package.
      await execa('apt-get', ['download', 'promtool'], { cwd }).catch(() =>
        execa('apt-get', ['download', 'prometheus'], { cwd }),
      );
      await execa('dpkg-deb', ['--extract', readdirSync(cwd)[0], 'root'], { cwd });
      return join(cwd, 'root/usr/bin/promtool');
    },
  });
