// Each kind of fault: what it takes hold of, and how it strikes. A strike resolves when the fault is over, and to
// `false` if it found nothing to hit.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { descendantsOf, eventually, signal, until } from '../../support/processes.mjs';
import { within } from './client.mjs';

const DELAY_MS = 150;
const COMMITS_LOST = 5;
const COMMIT_WAIT_MS = 3000;

export const canLimitFiles = () => spawnSync('prlimit', ['--version']).status === 0;

async function freeze(pid, ms) {
  if (!pid) return false;
  signal(pid, 'SIGSTOP');
  await sleep(ms);
  signal(pid, 'SIGCONT');
}

async function partition(proxy, { manner, ms }) {
  if (manner === 'delay') proxy.delay(DELAY_MS);
  else proxy.silence();
  await sleep(ms);
  if (manner === 'drop') proxy.reset();
  proxy.heal();
}

async function accepts(port) {
  const socket = connect(port, '127.0.0.1');
  await once(socket, 'connect').finally(() => socket.destroy());
}

export function createFaults(world) {
  const { nodes, http, stdio, postgres, proxies } = world;
  const last = nodes.length - 1;
  const alone = nodes.length === 1;

  function stdioPid() {
    const newest = new Set(stdio.pids().slice(-nodes.length * 2));
    const running = nodes.filter((node) => node.running);
    return running.flatMap((node) => descendantsOf(node.pid)).find((pid) => newest.has(pid));
  }
  const liveStdio = () => until(stdioPid, { timeoutMs: 5000, everyMs: 500 }).catch(() => undefined);

  async function whileAway(node, fault) {
    world.away.add(node);
    await fault().finally(() => world.away.delete(node));
  }

  async function losePostgresCommit(silently) {
    const isCommit = (bytes) => /\bcommit\b/i.test(bytes.toString('latin1'));
    const sprung = proxies.postgres.failAfter(isCommit, silently ? 'silence' : 'reset').then(() => true);
    const lost = await Promise.race([sprung, sleep(COMMIT_WAIT_MS, false)]);
    if (!lost) void proxies.postgres.failAfter(() => false);
    else if (silently) await partition(proxies.postgres, { manner: 'drop', ms: 1000 });
    return lost;
  }

  async function loseSqliteCommit() {
    const file = join(nodes[0].folder, 'lose-commit');
    writeFileSync(file, '');
    const lost = await until(() => !existsSync(file), { timeoutMs: COMMIT_WAIT_MS }).catch(() => false);
    rmSync(file, { force: true });
    return lost;
  }

  /** By the soft limit on the size of any file that a process writes, which only its own user may set. */
  async function fillDisk(ms) {
    const pid = postgres ? postgres.pid() : nodes[0].pid;
    const limit = (each, bytes) =>
      spawnSync('prlimit', ['--pid', String(each), `--fsize=${bytes}:`], {
        ...postgres?.user,
        encoding: 'utf8',
      });
    const { status, stderr } = limit(pid, 0);
    if (status !== 0) throw new Error(stderr);
    if (postgres) for (const child of descendantsOf(pid)) limit(child, 0);
    await sleep(ms);
    // PostgreSQL stops when it cannot write its log.
    if (postgres) return postgres.restart();
    limit(pid, 'unlimited');
    // One that began meanwhile has inherited the limit.
    for (const child of descendantsOf(pid)) limit(child, 'unlimited');
  }

  const onNode = ({ node }) => [`node ${node}`];
  const on =
    (...things) =>
    () =>
      things;
  // The Temporal server of a single node is that node's child.
  const onTemporal = on(alone ? 'node 0' : 'temporal');

  return {
    'kill-gateway': {
      takes: onNode,
      strike: ({ node }) => whileAway(nodes[node], () => world.revive(nodes[node])),
    },
    'kill-temporal': {
      takes: onTemporal,
      async strike() {
        const pid = world.temporalPid();
        signal(pid, 'SIGKILL');
        await until(() => world.temporalPid() !== pid);
        await eventually(() => accepts(world.temporalPort()));
      },
    },
    'kill-postgres': { takes: on('postgres'), strike: () => postgres.restart() },
    'kill-http': {
      takes: on('http'),
      async strike() {
        await http.kill();
        // Its port may be taken for a moment.
        await eventually(() => within(20_000, http.start()), { timeoutMs: 120_000 });
      },
    },
    'kill-stdio': {
      takes: on('stdio'),
      async strike() {
        const pid = await liveStdio();
        return pid !== undefined && signal(pid, 'SIGKILL');
      },
    },
    'partition-http': { takes: on('http'), strike: (fault) => partition(proxies.http, fault) },
    'partition-postgres': {
      takes: on('postgres', `node ${last}`),
      strike: (fault) => partition(proxies.postgres, fault),
    },
    'partition-temporal': {
      takes: on('temporal', `node ${last}`),
      strike: (fault) => partition(proxies.temporal, fault),
    },
    'lost-commit': {
      takes: on('postgres', `node ${last}`),
      // Several, so that more than admissions are hit.
      async strike({ manner }) {
        let lost = 0;
        for (; lost < COMMITS_LOST; lost++, await sleep(100)) {
          const silently = manner === 'hold' && lost === 0;
          if (!(await (postgres ? losePostgresCommit(silently) : loseSqliteCommit()))) break;
        }
        return lost > 0;
      },
    },
    'full-disk': { takes: on(postgres ? 'postgres' : 'node 0'), strike: ({ ms }) => fillDisk(ms) },
    'freeze-gateway': {
      takes: onNode,
      strike: ({ node, ms }) =>
        whileAway(nodes[node], () => freeze(nodes[node].running && nodes[node].pid, ms)),
    },
    'freeze-temporal': { takes: onTemporal, strike: ({ ms }) => freeze(world.temporalPid(), ms) },
    'freeze-http': { takes: on('http'), strike: ({ ms }) => freeze(http.pid(), ms) },
    'freeze-stdio': { takes: on('stdio'), strike: async ({ ms }) => freeze(await liveStdio(), ms) },
    // It lasts until that node's next one.
    skew: {
      takes: on(),
      strike: ({ node, skewMs }) => writeFileSync(join(nodes[node].folder, 'skew'), String(skewMs)),
    },
  };
}
