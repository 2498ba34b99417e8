// Preloaded with --import, this stops a gateway at an exact step from outside: the product has no such switch.
// When the file named by TRAP_FILE appears, holding {afterSeq, status, when, signal}, the process signals itself
// just `before` or `after` the commit that gives a request newer than `afterSeq` that status. It springs once.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { interceptCommits } from './commits.mjs';

const file = process.env.TRAP_FILE;

async function trapIn(rowsOf) {
  if (!existsSync(file)) return undefined;
  const trap = JSON.parse(readFileSync(file, 'utf8'));
  const query = `select 1 from requests where seq > ${trap.afterSeq} and status = '${trap.status}'`;
  return (await rowsOf(query)).length > 0 ? trap : undefined;
}

function spring({ signal }) {
  rmSync(file);
  process.kill(process.pid, signal);
}

interceptCommits(async (commit, rowsOf) => {
  const trap = await trapIn(rowsOf);
  if (trap?.when === 'before') spring(trap);
  const committed = await commit();
  if (trap?.when === 'after') spring(trap);
  return committed;
});
