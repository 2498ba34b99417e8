import { expect, test } from '@jest/globals';
import { withSharedShapes } from '../../scripts/shared-shapes.mjs';

test('the build changes object literals that start with a spread, and no other text', () => {
  const untouched = "const { ...rest } = { a, ...b }; f(...c, [...d], '{ ...e }', `{ ...g }`, /{ ...h/);";
  expect(withSharedShapes(untouched)).toBe(untouched);
  expect(withSharedShapes("x = '😀' + f({ /* why */ ...{ ...a }, b } as T);")).toBe(
    "x = '😀' + f({ /* why */ ...null, ...{ ...null, ...a }, b } as T);",
  );
});
