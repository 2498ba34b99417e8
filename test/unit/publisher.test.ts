import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { startCheckpointPublisher } from '../../src/receipts/publisher.js';

const noteOf = (size, root = 'root') => `countersign/test\n${size}\n${root}\n\n— countersign/test sig\n`;

test('a folder gets each new checkpoint, the last at close, and none replaces another of its size', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'checkpoints-'));
  const to = join(folder, 'audit');
  const notes = [noteOf(1), noteOf(1, 'rewritten'), noteOf(2)];
  const due = [...notes];
  await startCheckpointPublisher({
    every: 86_400_000,
    to,
    checkpoint: async () => due.shift(),
    logger: console,
  }).close();
  await startCheckpointPublisher({
    every: 86_400_000,
    to,
    checkpoint: async () => notes[2],
    logger: console,
  }).close();
  expect(
    readdirSync(to)
      .map((name) => readFileSync(join(to, name), 'utf8'))
      .sort(),
  ).toEqual(notes.toSorted());
  rmSync(folder, { recursive: true });
});

test('a URL is tried until it takes the checkpoint, then left alone; its credentials stay out of the log', async () => {
  const posts = [];
  const logged = [];
  const server = createServer(async (req, res) => {
    posts.push([req.headers.authorization, await text(req)]);
    res.writeHead(posts.length < 3 ? 503 : 204).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  let turns = 0;
  let publisher;
  await new Promise((resolve) => {
    publisher = startCheckpointPublisher({
      every: 5,
      to: `http://audit:s%40cret%@127.0.0.1:${server.address().port}/notes?key=s3cret`,
      checkpoint: async () => (++turns === 8 && resolve(undefined), noteOf(4)),
      logger: { error: (fields) => logged.push(fields.error) },
    });
  });
  await publisher.close();
  server.close();
  expect(posts).toEqual(Array(3).fill([`Basic ${btoa('audit:s@cret%')}`, noteOf(4)]));
  expect(logged).toEqual(Array(2).fill(expect.stringMatching(/^http:\/\/127.0.0.1:\d+ answered HTTP 503$/)));
});
