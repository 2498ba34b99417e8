// The pages of the manual, for the tests that hold it to the product.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export const read = (file) => readFileSync(join(ROOT, file), 'utf8');

export const filesIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true }).map((file) => join(folder, file));

export const PAGES = [...readdirSync(ROOT), ...filesIn('docs')].filter((file) => file.endsWith('.md'));

const FENCED = /^( *)```(.*)\n([^]*?)^\1```$/gm;

export const proseOf = (page) => read(page).replace(FENCED, '');

export const blocksOf = (page) =>
  [...read(page).matchAll(FENCED)].map(([, , label, text]) => ({ label, text }));
