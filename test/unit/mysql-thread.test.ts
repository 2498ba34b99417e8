import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as threads from 'node:worker_threads';
import { afterAll, afterEach, expect, jest, test } from '@jest/globals';

const folder = mkdtempSync(join(tmpdir(), 'countersign-parser-'));
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => jest.restoreAllMocks());

/** The real parser, whose first use takes longer than any text is given, as among many busy threads. */
function slowAtFirst(library) {
  const file = join(folder, 'slow-at-first.cjs');
  writeFileSync(
    file,
    `const { init, Parser } = require(${JSON.stringify(library)});
     let ms = 2500;
     const parseToJson = (...given) => {
       Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
       ms = 10;
       return Parser.parseToJson(...given);
     };
     module.exports = { init, Parser: { parseToJson } };`,
  );
  return file;
}

jest.unstable_mockModule('node:worker_threads', () => ({
  ...threads,
  Worker: function (program, { workerData, ...options }) {
    const library = slowAtFirst(workerData.library);
    return new threads.Worker(program, { ...options, workerData: { ...workerData, library } });
  },
}));
const { parseMysql } = await import('../../src/expr/sql/mysql-thread.js');

const typesIn = (text) => parseMysql(text).flatMap(Object.keys);

test("a new thread's first text does not pay for compiling the parser", () =>
  expect(typesIn('drop table t')).toEqual(['Drop']));

test('a late notice of the previous answer does not end the wait for the next', () => {
  expect(typesIn('select 1')).toEqual(['Query']);
  jest.spyOn(Atomics, 'wait').mockReturnValueOnce('ok');
  expect(typesIn('delete from t')).toEqual(['Delete']);
});
