import { readFileSync } from 'node:fs';
import type { Metafile } from 'esbuild';
import manifest from '../package.json' with { type: 'json' };
import { bundledPackages, packageFolder, type Package } from './bundled-licences.ts';

interface Component {
  type: 'application' | 'library';
  'bom-ref': string;
  group?: string;
  name: string;
  version: string;
  purl: string;
  licenses?: { expression: string }[];
  hashes?: { alg: string; content: string }[];
}

/**
 * A CycloneDX document of the packages that have code in the bundle. They are development dependencies, so a scanner
 * finds none of them by itself. It has no time or serial number, so that equal builds give equal files.
 */
export function sbom(metafile: Metafile): string {
  const locked = JSON.parse(readFileSync('package-lock.json', 'utf8')).packages;
  const product = component('application', manifest);
  const libraries = new Map(
    bundledPackages(metafile).map((library) => [
      library.folder,
      component('library', library, locked[library.folder]?.integrity),
    ]),
  );

  const refOf = (file: string): string | undefined => {
    const folder = packageFolder(file);
    return (folder ? libraries.get(folder) : product)?.purl;
  };
  const uses = new Map([product, ...libraries.values()].map(({ purl }) => [purl, new Set<string>()]));
  for (const [file, { imports }] of Object.entries(metafile.inputs)) {
    const user = refOf(file);
    for (const { path } of imports) {
      const used = packageFolder(path) && refOf(path);
      if (user && used && used !== user) uses.get(user)?.add(used);
    }
  }
  // A library that is a file of its own is the product's, though no bundled file imports it.
  for (const { entryPoint = '' } of Object.values(metafile.outputs)) {
    const used = packageFolder(entryPoint) && refOf(entryPoint);
    if (used) uses.get(product.purl)?.add(used);
  }

  const document = {
    bomFormat: 'CycloneDX',
    specVersion: '1.6',
    version: 1,
    metadata: { component: product },
    // One version of a package can be installed in several folders.
    components: [...new Map([...libraries.values()].map((library) => [library.purl, library])).values()],
    dependencies: [...uses].map(([ref, used]) => ({ ref, dependsOn: [...used].sort() })),
  };
  return `${JSON.stringify(document, undefined, 2)}\n`;
}

function component(
  type: Component['type'],
  { name, version, license }: Omit<Package, 'folder'>,
  integrity = '',
): Component {
  const purl = `pkg:npm/${name.replace('@', '%40')}@${encodeURIComponent(version)}`;
  const [, group, ownName = name] = /^(@.+)\/(.+)$/.exec(name) ?? [];
  const [, digest] = /sha512-(\S+)/.exec(integrity) ?? [];
  return {
    type,
    'bom-ref': purl,
    group,
    name: ownName,
    version,
    purl,
    licenses: license ? [{ expression: license }] : undefined,
    hashes: digest ? [{ alg: 'SHA-512', content: Buffer.from(digest, 'base64').toString('hex') }] : undefined,
  };
}
