import { copyFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { execaNode } from 'execa';
import { build } from 'esbuild';
import { bundledLicences } from './bundled-licences.ts';
import { sbom } from './sbom.ts';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

rmSync('dist', { recursive: true, force: true });

// Each bundle is one function expression, which main.cjs calls. Names are kept, for stack traces.
const { metafile } = await build({
  entryPoints: { daemon: 'src/daemon.ts', commands: 'src/main.ts' },
  outdir: 'dist',
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  format: 'cjs',
  logLevel: 'warning',
  // Optional native helpers of ws.
  external: ['bufferutil', 'utf-8-validate'],
  metafile: true,
  minifySyntax: true,
  minifyWhitespace: true,
  lineLimit: 200,
  legalComments: 'none',
  supported: { 'dynamic-import': false },
  banner: { js: '(function (require, __filename, __dirname) {' },
  footer: { js: '})' },
});
copyFileSync('scripts/main.cjs', 'dist/main.cjs');
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', bundledLicences(metafile));
writeFileSync('dist/sbom.cdx.json', sbom(metafile));

// V8 refuses a cache that was made under other flags, so it is made by a Node that has none.
await execaNode('scripts/code-cache.mjs', Object.keys(metafile.outputs), {
  nodeOptions: [],
  env: { NODE_OPTIONS: '' },
  stdio: 'inherit',
});
