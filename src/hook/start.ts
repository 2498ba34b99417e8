// Runs main.ts from the code that V8 compiled at build time. Another version of Node.js ignores that, and compiles it anew.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Script } from 'node:vm';

const folder = import.meta.dirname;
const filename = join(folder, 'main.cjs');
const script = new Script(readFileSync(filename, 'utf8'), {
  filename,
  cachedData: readFileSync(join(folder, 'main.cache')),
});
(script.runInThisContext() as (load: NodeJS.Require, folder: string) => void)(require, folder);
