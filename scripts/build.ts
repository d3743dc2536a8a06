import { copyFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { execaNode } from 'execa';
import { build, type BuildOptions } from 'esbuild';
import { bundledLicences } from './bundled-licences.ts';
import { sbom } from './sbom.ts';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

rmSync('dist', { recursive: true, force: true });

/** Most daemons need none of these, so each is a file of its own, which costs nothing until it is imported. */
const SELDOM_USED = ['chokidar', 'hpagent', 'js-yaml', 'socks-proxy-agent'];
const alias = Object.fromEntries(SELDOM_USED.map((name) => [name, `./lib/${name}.cjs`]));

const common: BuildOptions = {
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  format: 'cjs',
  logLevel: 'warning',
  // Names are kept, for stack traces.
  minifySyntax: true,
  minifyWhitespace: true,
  lineLimit: 200,
  legalComments: 'none',
  supported: { 'dynamic-import': false },
};

const libraries = await build({
  ...common,
  entryPoints: Object.fromEntries(SELDOM_USED.map((name) => [name, name])),
  outdir: 'dist/lib',
  outExtension: { '.js': '.cjs' },
  metafile: true,
});
// Each bundle is one function expression, which main.cjs calls.
const bundles = await build({
  ...common,
  entryPoints: { daemon: 'src/daemon.ts', commands: 'src/main.ts' },
  outdir: 'dist',
  alias,
  // The last two are optional native helpers of ws.
  external: [...Object.values(alias), 'bufferutil', 'utf-8-validate'],
  metafile: true,
  banner: { js: '(function (require, __filename, __dirname) {' },
  footer: { js: '})' },
});
const metafile = {
  inputs: { ...libraries.metafile.inputs, ...bundles.metafile.inputs },
  outputs: { ...libraries.metafile.outputs, ...bundles.metafile.outputs },
};
copyFileSync('scripts/main.cjs', 'dist/main.cjs');
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', bundledLicences(metafile));
writeFileSync('dist/sbom.cdx.json', sbom(metafile));

// V8 refuses a cache that was made under other flags, so it is made by a Node that has none.
await execaNode('scripts/code-cache.mjs', Object.keys(bundles.metafile.outputs), {
  nodeOptions: [],
  env: { NODE_OPTIONS: '' },
  stdio: 'inherit',
});
