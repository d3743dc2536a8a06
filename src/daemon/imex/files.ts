import { renderConfig, type ImexConfig } from '../../core/model/imex-config.ts';
import type { Layout } from '../../core/model/layout.ts';
import type { Log } from '../../text/log.ts';
import { messageOf } from '../../text/printable.ts';
import { HostsFile } from './hosts-file.ts';
import { ensureFile } from '../replace-file.ts';
import { imexFilePaths } from './programs.ts';
import { readDriverTemplate, readHostTemplate } from './template.ts';
import type { Settings } from '../../settings/settings.ts';

/** The three files that IMEX reads. Making this renders the config, and writes nothing. */
export class ImexFiles {
  readonly configPath: string;
  readonly nodesPath: string;
  readonly config: ImexConfig;
  readonly #hosts: HostsFile;
  readonly #log: Log;
  #written: Layout | undefined;

  constructor({ members, configDir, hostsFile, imexSet }: Settings, log: Log) {
    const { configPath, nodesPath } = imexFilePaths(configDir);
    this.configPath = configPath;
    this.nodesPath = nodesPath;
    this.#hosts = new HostsFile(hostsFile);
    this.#log = log;
    const values = { nodesPath: this.nodesPath, overrides: imexSet };
    if (members.kind === 'plain-host') {
      const template = readHostTemplate(configDir, members.hostImexConfig);
      this.config = renderConfig(template, { ...values, address: members.address ?? '' });
    } else if (members.domain.clique === '' && !members.nodeLocalImex) {
      // No IMEX runs here, so a missing template is no fault.
      this.config = { ...renderConfig({ path: '', text: '' }, { ...values, address: '' }), addedKeys: [] };
    } else {
      this.config = renderConfig(readDriverTemplate(configDir), { ...values, address: members.pod.address });
    }
  }

  hostsTouched(): boolean {
    return this.#hosts.touched();
  }

  /** Writes those that differ from what they should be. Returns the first failure, having tried them all. */
  write(layout: Layout): string | undefined {
    const { nodes, hosts } = layout;
    const writers: [string, () => boolean][] = [
      [this.#hosts.path, () => hosts !== undefined && this.#hosts.ensure(nodes, hosts)],
      [this.nodesPath, () => ensureFile(this.nodesPath, nodes.map((node) => `${node}\n`).join(''))],
      [this.configPath, () => ensureFile(this.configPath, this.config.text)],
    ];
    let failure: string | undefined;
    for (const [path, write] of writers) {
      try {
        if (write() && layout === this.#written) this.#log.warn('FileRepaired', `${path} was changed by somebody else`);
      } catch (error) {
        failure ??= messageOf(error);
      }
    }
    this.#written = failure ? undefined : layout;
    return failure;
  }
}
