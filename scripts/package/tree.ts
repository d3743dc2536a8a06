import { chmodSync, cpSync, mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Runtime } from './runtime.ts';

export const NAME = 'compute-domain-daemon';
export const KUBECTL_PLUGIN = 'kubectl-computedomain';

/** Fills the folder that every package holds. The launcher finds Node in runtime/, and Node its libraries in ../lib. */
export function writeTree(root: string, project: string, runtime: Runtime): void {
  mkdirSync(join(root, 'runtime'), { recursive: true });
  for (const path of [`bin/${NAME}`, 'dist', 'systemd', 'docs', 'README.md', 'LICENSE']) {
    cpSync(join(project, path), join(root, path), { recursive: true });
  }
  symlinkSync(NAME, join(root, 'bin', KUBECTL_PLUGIN));
  cpSync(runtime.binary, join(root, 'runtime/node'));
  chmodSync(join(root, 'runtime/node'), 0o755);
  for (const library of runtime.libraries) {
    cpSync(realpathSync(library), join(root, 'lib', basename(library)));
  }
  writeFileSync(join(root, 'runtime/LICENSE'), readFileSync(runtime.licence));
  const sbom = join(root, 'dist/sbom.cdx.json');
  writeFileSync(sbom, withRuntime(readFileSync(sbom, 'utf8'), runtime));
}

interface Sbom {
  metadata: { component: { 'bom-ref': string } };
  components: object[];
  dependencies?: { ref: string; dependsOn: string[] }[];
}

function withRuntime(text: string, { version, sha256 }: Runtime): string {
  const sbom: Sbom = JSON.parse(text);
  const purl = `pkg:generic/node@${version}`;
  sbom.components.push({
    type: 'application',
    'bom-ref': purl,
    name: 'node',
    version,
    purl,
    // Scanners find Node's advisories by this name.
    cpe: `cpe:2.3:a:nodejs:node.js:${version}:*:*:*:*:*:*:*`,
    licenses: [{ license: { id: 'MIT' } }],
    hashes: [{ alg: 'SHA-256', content: sha256 }],
  });
  sbom.dependencies?.find(({ ref }) => ref === sbom.metadata.component['bom-ref'])?.dependsOn.push(purl);
  return `${JSON.stringify(sbom, null, 2)}\n`;
}
