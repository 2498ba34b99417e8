// In Node 20, `{ ...a, b }` gives each object a hidden class of its own, so all code that reads it stays slow.
// `{ ...null, ...a, b }` makes the same object with a shared class.
import { readFile } from 'node:fs/promises';
import ts from 'typescript';

export function withSharedShapes(source) {
  if (!source.includes('...')) return source;
  const file = ts.createSourceFile('source.ts', source, ts.ScriptTarget.Latest, true);
  const starts = [];
  (function visit(node) {
    const first = ts.isObjectLiteralExpression(node) && node.properties[0];
    if (first && ts.isSpreadAssignment(first)) starts.push(first.getStart());
    ts.forEachChild(node, visit);
  })(file);
  return [0, ...starts].map((start, index) => source.slice(start, starts[index])).join('...null, ');
}

export const sharedShapes = {
  name: 'shared-shapes',
  setup: (build) =>
    build.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: withSharedShapes(await readFile(path, 'utf8')),
      loader: 'ts',
    })),
};
