import { readdirSync, readFileSync } from 'node:fs';
import type { Metafile } from 'esbuild';

export interface Package {
  folder: string;
  name: string;
  version: string;
  license?: string;
}

/** Undefined for a file of our own. */
export function packageFolder(file: string): string | undefined {
  return /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file)?.[0];
}

/** Every package that has code in the bundle. */
export function bundledPackages({ outputs }: Metafile): Package[] {
  const folders = Object.values(outputs)
    .flatMap(({ inputs }) => Object.entries(inputs))
    .flatMap(([file, { bytesInOutput }]) => (bytesInOutput > 0 ? (packageFolder(file) ?? []) : []));
  return [...new Set(folders)].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
    return { folder, name, version, license };
  });
}

export function bundledLicences(metafile: Metafile): string {
  return bundledPackages(metafile).map(licenceOf).join('\n\n');
}

function licenceOf({ folder, name, version, license }: Package): string {
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|copying|notice)/i.test(file))
    .map((file) => readFileSync(`${folder}/${file}`, 'utf8').trim());
  if (texts.length === 0 && !license) throw new Error(`${name} is bundled, but states no licence`);
  const heading = `${name} ${version}${license ? ` (${license})` : ''}`;
  return [heading, '='.repeat(heading.length), '', texts.join('\n\n') || 'The package has no licence file.'].join('\n');
}
