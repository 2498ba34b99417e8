import { expect, test } from '@jest/globals';
import { filesIn, proseOf, read } from '../support/manual.js';

const lines = ['src', 'workers']
  .flatMap(filesIn)
  .filter((file) => /\.tsx?$/.test(file))
  .flatMap((file) => read(file).split('\n'))
  .filter((line) => !/^\s*(\/\/|\/?\*)/.test(line));

const messages = [...proseOf('docs/troubleshooting.md').matchAll(/^### (.*)/gm)].map(([, heading]) =>
  heading.replaceAll('`', ''),
);

test.each(messages)('the product says "%s"', (message) => {
  const parts = message.split('…').map((part) => part.replace(/[^\w\s]/g, '\\$&'));
  const pattern = new RegExp(parts.join('\\$\\{.*\\}'));
  expect(lines.some((line) => pattern.test(line))).toBe(true);
});
