import { mkdtempSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa, execaSync } from 'execa';
import { parseAllDocuments } from 'yaml';
import { DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { findProgram, fromCondaForge } from '../../sim/programs.ts';
import { CHECKOUT, IMAGE, shell } from '../cluster/deploy/operator-shell.ts';

export const RELEASE = 'compute-domain-daemon';

export const findHelm = (major: 3 | 4) =>
  findProgram('helm', {
    variant: String(major),
    suits: (file) => execaSync(file, ['version', '--short'], { reject: false }).stdout?.startsWith(`v${major}.`),
    fetchInto: fromCondaForge(`kubernetes-helm=${major}`, 'helm'),
    advice: `put Helm ${major} on PATH, or micromamba`,
  });

export const objectsIn = (manifests: string) => parseAllDocuments(manifests).flatMap((one) => one.toJS() ?? []);

/** Both versions share their folders, as they do for a user who has both. */
const HOME = temporaryFolder('helm');
const FOLDERS = { HELM_CACHE_HOME: HOME, HELM_CONFIG_HOME: HOME, HELM_DATA_HOME: HOME };

export async function openHelm(major: 3 | 4) {
  const bin = mkdtempSync(join(HOME, 'bin-'));
  symlinkSync(await findHelm(major), join(bin, 'helm'));

  const run = (args: string[], { plane, values }: { plane?; values?: object } = {}) =>
    execa(join(bin, 'helm'), [`--namespace=${DRIVER_NAMESPACE}`, ...args, ...(values ? ['--values=-'] : [])], {
      cwd: CHECKOUT,
      env: { ...FOLDERS, KUBECONFIG: plane?.kubeconfig ?? '/dev/null', KUBECACHEDIR: join(HOME, 'kubectl') },
      input: values ? JSON.stringify({ image: IMAGE, ...values }) : '',
    });
  return {
    major,
    run,
    /** Installs the chart, or upgrades it to these values alone. */
    apply: (plane, values = {}, ...flags) =>
      run(['upgrade', '--install', RELEASE, './deploy', ...flags], { plane, values }),
    /** The chart's objects, with no cluster. */
    render: async (values = {}, ...flags) =>
      objectsIn((await run(['template', RELEASE, './deploy', ...flags], { values })).stdout),
    /** As `shell`, with this Helm on PATH. */
    shell: (plane, script: string, env = {}) => shell(plane, script, { ...FOLDERS, PATH: [bin], ...env }),
  };
}
