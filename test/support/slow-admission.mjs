// Preloaded into a gateway on SQLite. When the file `slow-admission` appears in its folder, the next commit of a new
// request stands still for a second, as on a slow disk. If the file says `fail`, the commit then fails. If it says
// `kill`, the process dies just after it.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { interceptCommits } from './commits.mjs';

const ORDER = 'slow-admission';

interceptCommits(async (commit, rowsOf) => {
  if (existsSync(ORDER) && (await rowsOf("select 1 from requests where status = 'received'")).length > 0) {
    const order = readFileSync(ORDER, 'utf8');
    rmSync(ORDER);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000);
    if (order === 'fail') throw Object.assign(new Error('database or disk is full'), { code: 'SQLITE_FULL' });
    if (order === 'kill') await commit().then(() => process.kill(process.pid, 'SIGKILL'));
  }
  return commit();
});
