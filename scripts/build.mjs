// Builds dist/: the program, the workflow bundle and the dashboard. Types come from `tsc`.
import { existsSync, readdirSync } from 'node:fs';
import { chmod, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';

process.chdir(join(import.meta.dirname, '..'));

const sources = ['src', 'workflows', 'activities', 'workers']
  .filter((folder) => existsSync(folder))
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, file)))
  .filter((file) => file.endsWith('.ts') && !file.startsWith(join('src', 'dashboard')));

await build({ entryPoints: sources, outdir: 'dist', outbase: '.', format: 'esm', target: 'node20' });
if (existsSync('dist/src/cli/main.js')) await chmod('dist/src/cli/main.js', 0o755);

await import('./build-dashboard.mjs');

if (existsSync('workflows/index.ts')) {
  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const { code } = await bundleWorkflowCode({
    workflowsPath: resolve('dist/workflows/index.js'),
    logger: new DefaultLogger('ERROR'),
  });
  await writeFile('dist/workflow-bundle.js', code);
}
