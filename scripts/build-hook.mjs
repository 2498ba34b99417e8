// Bundles the hook as one CommonJS file, which Node.js starts much sooner than a tree of modules.
import { writeFile } from 'node:fs/promises';
import { build } from 'esbuild';
import { builtInPacks } from '../dist/src/config/packs.js';

/** The SQL parsers load files of their own, and few commands need them. */
const sqlApart = {
  name: 'sql-apart',
  setup: (bundler) =>
    bundler.onResolve({ filter: /expr\/sql\/sql\.js$/ }, () => ({
      path: '../src/expr/sql/sql.js',
      external: true,
    })),
};

await build({
  entryPoints: ['src/hook/main.ts'],
  outfile: 'dist/hook/countersign.cjs',
  bundle: true,
  minify: true,
  platform: 'node',
  target: 'node20',
  mainFields: ['module', 'main'],
  define: { 'import.meta.dirname': '__dirname' },
  plugins: [sqlApart],
});
const { hook } = builtInPacks().find(({ pack }) => pack.name === 'workspace').pack;
await writeFile('dist/hook/rules.json', JSON.stringify(hook));
