// Bundles the web page into dist/dashboard.
import { join } from 'node:path';
import { build } from 'esbuild';

await build({
  absWorkingDir: join(import.meta.dirname, '../src/dashboard'),
  entryPoints: ['main.tsx', 'index.html', 'icon.svg'],
  outdir: '../../dist/dashboard',
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  minify: true,
  format: 'esm',
  target: ['chrome123', 'firefox124', 'safari17.5'],
});
