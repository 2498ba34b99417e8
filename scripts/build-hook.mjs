// Builds the hook for a quick start, since a client runs it twice for every tool call: CommonJS bundles, with what few
// calls need set apart, and V8's compiled code for the main one.
import { readFile, writeFile } from 'node:fs/promises';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build } from 'esbuild';
import { builtInPacks } from '../dist/src/config/packs.js';

const APART = {
  'state-named-by': 'src/config/state-named-by.ts',
  'own-tools': 'src/hook/own-tools.ts',
  snapshots: 'src/workspace/snapshots/index.ts',
};

const setApart = {
  name: 'set-apart',
  setup(bundler) {
    bundler.onResolve(
      { filter: /(state-named-by|own-tools|snapshots\/index|sql\/sql)\.js$/ },
      ({ path, kind }) => {
        const name = Object.keys(APART).find((each) => path.includes(each));
        // The SQL parsers load files of their own, so they stay where the main build has put them.
        const file = name ? `./${name}.cjs` : '../src/expr/sql/sql.js';
        return kind === 'dynamic-import' ? { path: file, external: true } : undefined;
      },
    );
  },
};

const common = {
  outdir: 'dist/hook',
  outExtension: { '.js': '.cjs' },
  bundle: true,
  minify: true,
  platform: 'node',
  target: 'node20',
  mainFields: ['module', 'main'],
  define: { 'import.meta.dirname': '__dirname' },
  supported: { 'dynamic-import': false },
};

await build({ ...common, entryPoints: { countersign: 'src/hook/start.ts', ...APART } });
await build({
  ...common,
  entryPoints: { main: 'src/hook/main.ts' },
  plugins: [setApart],
  banner: { js: '(function (require, __dirname) {' },
  footer: { js: '})' },
});

setFlagsFromString('--no-lazy');
const compiled = new Script(await readFile('dist/hook/main.cjs', 'utf8'));
setFlagsFromString('--lazy');
await writeFile('dist/hook/main.cache', compiled.createCachedData());

const { hook } = builtInPacks().find(({ pack }) => pack.name === 'workspace').pack;
await writeFile('dist/hook/rules.json', JSON.stringify(hook));
