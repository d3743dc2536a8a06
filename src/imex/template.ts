import { join } from 'node:path';
import { InputError } from '../text/input-error.ts';
import { MIB } from '../text/limits.ts';
import { messageOf, quoted } from '../text/printable.ts';
import { readTextFileSync } from '../text/read-file.ts';
import { renderConfig, type ConfigTemplate, type ImexConfig } from './core/config.ts';
import { imexFilePaths } from './programs.ts';

export const TEMPLATE_FILE = 'imexd.cfg.tmpl';
const MAX_CONFIG_BYTES = MIB;

export interface DriverConfigOptions {
  configDir: string;
  /** The pod's. Undefined in a pod that runs no IMEX, where a missing template is no fault. */
  address: string | undefined;
  overrides: ReadonlyMap<string, string>;
}

/** Renders IMEX's config in a pod, from the driver's template. */
export function driverConfig({ configDir, address, overrides }: DriverConfigOptions): ImexConfig {
  const values = { address: address ?? '', nodesPath: imexFilePaths(configDir).nodesPath, overrides };
  if (address === undefined) return { ...renderConfig({ path: '', text: '' }, values), addedKeys: [] };
  const fix =
    "the driver's kubelet plugin puts it there, so check that its CDI mount is in place, or name the folder that has it";
  return renderConfig(readTemplate(join(configDir, TEMPLATE_FILE), 'CONFIG_DIR (--config-dir)', fix), values);
}

/** An error names the `setting` that has led to this path. */
export function readTemplate(path: string, setting: string, fix: string): ConfigTemplate {
  try {
    return { path, text: readTextFileSync(path, MAX_CONFIG_BYTES) };
  } catch (error) {
    const why = messageOf(error);
    throw new InputError(
      `${setting}: ${error instanceof InputError ? why : `${quoted(path)} cannot be read (${why}): ${fix}`}`,
    );
  }
}
