import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { Ajv } from 'ajv';
import { parse } from 'yaml';
import { hookSchema } from '../../src/config/hook-schema.js';
import { configJsonSchema } from '../../src/config/json-schema.js';
import { loadConfig } from '../../src/config/load.js';
import { packFromFile } from '../../src/config/packs.js';
import { ROOT, tempFolder } from '../support/gateway.js';

const folder = tempFolder();
afterAll(() => rmSync(folder, { recursive: true }));

const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const schema = configJsonSchema();
const ajv = new Ajv({ strict: false, validateFormats: false });
const editorAccepts = ajv.compile(schema);

// The top-level keys of the other YAML files that the docs show: policy tests, Compose, Slack and Prometheus.
const NOT_A_CONFIG = /^(tests|services|display_information|scrape_configs|groups):/m;

const pages = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true }).map((file) => join('docs', file)),
];
const examples = pages
  .filter((page) => page.endsWith('.md') && existsSync(join(ROOT, page)))
  .flatMap((page) =>
    [...read(page).matchAll(/^( *)```ya?ml\n(.*?)^\1```/gms)].map(({ 2: text, index, input }) => [
      `${page}:${input.slice(0, index).split('\n').length}`,
      text,
    ]),
  )
  .filter(([, text]) => !NOT_A_CONFIG.test(text));

function dummyVariables(text) {
  const valueOf = (name) =>
    /LEDGER|DATABASE|POSTGRES/.test(name)
      ? 'postgres://db/x'
      : /URL/.test(name)
        ? 'https://example.com'
        : /WEBHOOK/.test(name)
          ? `whsec_${'A'.repeat(44)}`
          : name;
  return Object.fromEntries([...text.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => [name, valueOf(name)]));
}

function save(name, text) {
  const file = resolve(folder, name);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
  return file;
}

test.each(examples)('the example at %s loads', (_place, text) => {
  const file = save('example.yaml', text);
  const written = parse(text, { merge: true });
  if (Object.values(written).every((entry) => entry?.reach))
    return expect(hookSchema.shape.programs.safeParse(written).error).toBeUndefined();
  if (written.name && written.tools) return expect(packFromFile(file, []).pack.tools).not.toEqual([]);
  for (const [, pack] of text.matchAll(/pack: (\w[\w/-]*\.yaml|\.\/[\w/-]*\.yaml)/g))
    save(pack, 'name: p\ntools: []');
  expect(loadConfig({ config: file, env: dummyVariables(text) }).warnings).toEqual([]);
  expect(editorAccepts(written) || ajv.errorsText(editorAccepts.errors)).toBe(true);
});

test('the generated pages and the JSON Schema are current', () => {
  const check = spawnSync(process.execPath, ['scripts/docs.mjs', '--check'], { cwd: ROOT, encoding: 'utf8' });
  expect({ status: check.status, said: check.stdout + check.stderr }).toEqual({ status: 0, said: '' });
});

test('the JSON Schema takes a variable for any value, and refuses what the loader refuses', () => {
  expect(editorAccepts({ mode: '${MODE}', limits: { depth: '${DEPTH:-9}' } })).toBe(true);
  for (const bad of [
    { polices: [] },
    { mode: 'watch' },
    { servers: [{ name: 'a' }] },
    { limits: { depth: 'x' } },
  ]) {
    expect(editorAccepts(bad)).toBe(false);
  }
});

test('every key has a description', () => {
  const keysIn = (node) =>
    typeof node === 'object' && node
      ? [...Object.entries(node.properties ?? {}), ...Object.values(node).flatMap(keysIn)]
      : [];
  const lacking = keysIn(schema).filter(([, { description }]) => !description);
  expect(lacking.map(([key]) => key)).toEqual([]);
});
