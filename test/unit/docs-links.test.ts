import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { PAGES, proseOf, ROOT } from '../support/manual.js';

/** The anchors that GitHub makes of a page's headings. */
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

const linksOf = (page) =>
  [...proseOf(page).matchAll(/\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]*))?\)/g)].map(([written, path, anchor]) => ({
    written,
    file: path ? join(dirname(page), path) : page,
    anchor,
  }));

const resolves = ({ file, anchor }) =>
  existsSync(join(ROOT, file)) && (anchor === undefined || anchorsOf(file).includes(anchor));

test('every relative link and anchor in the manual resolves', () => {
  const broken = PAGES.flatMap((page) =>
    linksOf(page)
      .filter((link) => !resolves(link))
      .map(({ written }) => `${page} ${written}`),
  );
  expect(broken).toEqual([]);
});

test('every page under docs can be reached from the README', () => {
  const reached = new Set(['README.md']);
  for (const page of reached) {
    for (const { file } of linksOf(page)) if (PAGES.includes(file)) reached.add(file);
  }
  expect(PAGES.filter((page) => page.startsWith('docs') && !reached.has(page))).toEqual([]);
});
