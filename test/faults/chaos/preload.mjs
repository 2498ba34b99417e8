// Preloaded into the gateways of a chaos run, since the product has no such switches. In the node's folder, the file
// `skew` moves its clock by that many milliseconds, and `lose-commit` makes SQLite's next commit succeed and then throw.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';

function skewClock() {
  const trueNow = Date.now;
  let skewMs = 0;
  const read = () => (skewMs = existsSync('skew') ? Number(readFileSync('skew', 'utf8')) : 0);
  read();
  setInterval(read, 250).unref();
  Date.now = () => trueNow() + skewMs;
  globalThis.Date = new Proxy(Date, {
    construct: (target, args, as) => Reflect.construct(target, args.length > 0 ? args : [Date.now()], as),
  });
}

async function loseCommits() {
  const { prototype } = (await import('kysely')).SqliteDriver;
  const commit = prototype.commitTransaction;
  prototype.commitTransaction = async function (connection) {
    await commit.call(this, connection);
    if (!existsSync('lose-commit')) return;
    rmSync('lose-commit', { force: true });
    throw Object.assign(new Error('disk I/O error'), { code: 'SQLITE_IOERR_FSYNC' });
  };
}

if (isMainThread) {
  skewClock();
  await loseCommits();
}
