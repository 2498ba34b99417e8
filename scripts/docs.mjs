// Writes the reference pages and the config's JSON Schema from the code in dist/, so build first.
// With --check it writes nothing, names the files that are stale, and exits 1 if there are any.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { program } from '../dist/src/cli/program.js';
import { configJsonSchema } from '../dist/src/config/json-schema.js';
import { configSchema } from '../dist/src/config/schema.js';
import { ROUTES } from '../dist/src/gateway/rest/router.js';
import { commandsPage } from './docs/commands.mjs';
import { configKeysPage } from './docs/config-keys.mjs';
import { routesPage } from './docs/routes.mjs';

process.chdir(join(import.meta.dirname, '..'));

const files = {
  'config/countersign.schema.json': JSON.stringify(configJsonSchema(), null, 2),
  'docs/reference/config-keys.md': configKeysPage(configSchema),
  'docs/reference/commands.md': commandsPage(program),
  'docs/reference/routes.md': routesPage(ROUTES),
};

for (const [filepath, draft] of Object.entries(files)) {
  const text = await format(draft, { ...(await resolveConfig(filepath)), filepath });
  if (existsSync(filepath) && readFileSync(filepath, 'utf8') === text) continue;
  if (process.argv.includes('--check')) {
    console.log(`${filepath} is stale. Run: npm run docs`);
    process.exitCode = 1;
  } else {
    writeFileSync(filepath, text);
    console.log(`Wrote ${filepath}`);
  }
}
