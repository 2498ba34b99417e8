// Builds dist/: the program, the dashboard, the parsed packs and the workflow bundle. Types come from `tsc`.
import { readdirSync } from 'node:fs';
import { chmod, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';
import { sharedShapes } from './shared-shapes.mjs';

process.chdir(join(import.meta.dirname, '..'));

const sources = ['src', 'workflows', 'activities', 'workers']
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, file)))
  .filter((file) => file.endsWith('.ts') && !file.startsWith(join('src', 'dashboard')));

await build({
  entryPoints: sources,
  outdir: 'dist',
  outbase: '.',
  format: 'esm',
  target: 'node20',
  plugins: [sharedShapes],
});
await chmod('dist/src/cli/main.js', 0o755);

await import('./build-dashboard.mjs');

const { parseBuiltInPacks, parsedPacksFile } = await import('../dist/src/config/packs.js');
await writeFile(parsedPacksFile(), JSON.stringify(parseBuiltInPacks()));
await import('./build-hook.mjs');

/** The worker parses the bundle's source map twice at every start, and most of it is source text that it never uses. */
const withoutSourceText = (code) =>
  code.replace(/^(\/\/# sourceMappingURL=data:[^,]*,)(.*)$/m, (_line, head, encoded) => {
    const map = { ...JSON.parse(Buffer.from(encoded, 'base64')), sourcesContent: undefined };
    return head + Buffer.from(JSON.stringify(map)).toString('base64');
  });

const { code } = await bundleWorkflowCode({
  workflowsPath: resolve('dist/workflows/index.js'),
  // Evaluated once, not for each run.
  preloadModules: ['@temporalio/workflow', resolve('dist/workflows/no-stack-traces.js')],
  logger: new DefaultLogger('ERROR'),
});
await writeFile('dist/workflow-bundle.js', withoutSourceText(code));
