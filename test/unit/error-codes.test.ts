import { expect, test } from '@jest/globals';
import { HTTP_STATUS } from '../../src/gateway/problem.js';
import { read } from '../support/manual.js';

test('the API page lists each error code, under its HTTP status', () => {
  const listed = [...read('docs/reference/api.md').matchAll(/^\| (\d{3}) +\|(.*)/gm)].flatMap(
    ([, status, cell]) =>
      [...cell.replace(/\(.*?\)/g, '').matchAll(/`(\w+)`/g)].map(([, code]) => [code, Number(status)]),
  );
  expect(Object.fromEntries(listed)).toEqual(HTTP_STATUS);
});
