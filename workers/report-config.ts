import { randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import { rulesVersionOf } from '../src/config/rules-version.js';
import type { Config } from '../src/config/schema.js';
import { messageOf } from '../src/core/result.js';
import { isPostgres, type Ledger } from '../src/ledger/ledger.js';
import { atMost } from '../src/upstream/wire.js';
import { repeatedly } from './repeat.js';

const REPORTS_PER_TERM = 4;
const FAREWELL_MS_MAX = 1000;

/** Keeps the ledger told which rules this node holds, so that a node with older ones can know that it is behind. */
export async function reportConfig(parts: {
  ledger: Ledger;
  config: Config;
  role: 'gateway' | 'worker' | 'front';
  ownQueue?: string;
  logger: Logger;
}) {
  const { ledger, role, logger } = parts;
  let { config } = parts;
  // A SQLite ledger has one gateway, whose word stands until its next. So an idle machine writes nothing.
  const isCluster = isPostgres(config.ledger);
  const node = isCluster ? randomUUID() : 'gateway';
  const termMs = () => (isCluster ? 2 * config.timing.heartbeat : Number.MAX_SAFE_INTEGER);
  let noted: string | undefined;
  let last: Promise<unknown> = Promise.resolve();

  async function write(forMs: number): Promise<void> {
    const version = rulesVersionOf(config);
    if (version !== noted) {
      await ledger.noteVersion(version, Date.now(), noted);
      await ledger.forgetLapsedNodes(Date.now());
      noted = version;
    }
    const queue = role === 'front' ? undefined : parts.ownQueue;
    if (isCluster || role !== 'worker')
      await ledger.reportNode(node, { version, queue, until: Date.now() + forMs });
  }

  const report = (forMs = termMs()) =>
    (last = last
      .then(() => write(forMs))
      .catch((error: unknown) =>
        logger.warn({ cause: messageOf(error) }, 'cannot tell the other nodes which config this one holds'),
      ));

  await report();
  const renewing = isCluster
    ? repeatedly(
        'reporting the config',
        () => termMs() / REPORTS_PER_TERM,
        logger,
        () => report(),
      )
    : undefined;

  return {
    /** Before the node takes its first call under `next`. */
    announce(next: Config): Promise<unknown> {
      config = next;
      return report();
    },
    async close(): Promise<void> {
      await renewing?.close();
      if (isCluster) await atMost(FAREWELL_MS_MAX, report(0));
    },
  };
}
