import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Spec, Validation } from '@cyclonedx/cyclonedx-library';
import { build } from 'esbuild';
import lock from '../../../package-lock.json' with { type: 'json' };
import { sbom } from '../../../scripts/sbom.ts';

const built = (name) => readFileSync(new URL(`../../../dist/${name}`, import.meta.url), 'utf8');

test("the build's SBOM follows the CycloneDX schema, and names each package of the licence file", async () => {
  const validator = new Validation.JsonStrictValidator(Spec.Version.v1dot6);
  const text = built('sbom.cdx.json');
  assert.equal(await validator.validate(text), null);
  assert.notEqual(await validator.validate(text.replace('"library"', '"bundle"')), null);

  const { components, dependencies, metadata } = JSON.parse(text);
  const licensed = [...built('THIRD-PARTY-LICENSES.txt').matchAll(/^(\S+) (\d\S+).*\n=+\n\n/gm)];
  assert.deepEqual(
    new Set(components.map(({ purl }) => decodeURIComponent(purl))),
    new Set(licensed.map(([, name, version]) => `pkg:npm/${name}@${version}`)),
  );
  const reached = new Set([metadata.component['bom-ref']]);
  for (const ref of reached)
    for (const used of dependencies.find((one) => one.ref === ref).dependsOn) reached.add(used);
  assert.equal(reached.size, components.length + 1);
});

test('a package counts if it has code in the bundle, and not for being installed or imported', async () => {
  const contents = "import { execa } from 'execa'; export { default } from 'ipaddr.js'; export { parse } from 'yaml'";
  const options = { bundle: true, write: false, metafile: true, platform: 'node' };
  const { metafile } = await build({ ...options, stdin: { contents, resolveDir: '.', loader: 'ts' } });
  const { components } = JSON.parse(sbom(metafile));
  assert.deepEqual(
    components.map(({ name }) => name),
    ['ipaddr.js', 'yaml'],
  );
  const { version, integrity } = lock.packages['node_modules/yaml'];
  assert.equal(components[1].purl, `pkg:npm/yaml@${version}`);
  assert.equal(`sha512-${Buffer.from(components[1].hashes[0].content, 'hex').toString('base64')}`, integrity);
});
