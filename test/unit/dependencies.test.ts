import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { ROOT } from '../support/gateway.js';

const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');

// The dashboard is bundled, so what it alone uses need not be installed.
const shipped = ['src', 'workflows', 'activities', 'workers']
  .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((file) => join(folder, file)))
  .filter((file) => file.endsWith('.ts') && !file.startsWith(join('src', 'dashboard')))
  .map((file) => read(file))
  .join('\n');

test('every runtime dependency is used by the product, or is a peer of one that is', () => {
  const names = Object.keys(JSON.parse(read('package.json')).dependencies);
  const used = names.filter((name) => shipped.includes(`'${name}'`) || shipped.includes(`'${name}/`));
  const peers = used.flatMap((name) =>
    Object.keys(JSON.parse(read('node_modules', name, 'package.json')).peerDependencies ?? {}),
  );
  expect(names.filter((name) => !used.includes(name) && !peers.includes(name))).toEqual([]);
});

test('the lockfile names no registry', () => {
  expect(read('package-lock.json')).not.toContain('"resolved"');
});
