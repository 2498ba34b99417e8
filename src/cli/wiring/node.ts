import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { modesOf } from '../../config/modes.js';
import { baseUrl } from '../../config/listen.js';
import { hasOAuth } from '../../config/oauth.js';
import type { Config } from '../../config/schema.js';
import { prepareStateFolder, requireDiskSpace } from '../../config/state-folder.js';
import { secretsInSightOfGit, trackedByGit } from '../../config/state-in-git.js';
import { Fault, messageOf } from '../../core/result.js';
import type { Health } from '../../core/views.js';
import { createResults } from '../../load/results.js';
import { createTurns } from '../../load/turns.js';
import type { ServiceParts } from '../../service/intake.js';
import { after, atMost } from '../../upstream/wire.js';
import { connectTemporal, type Temporal } from '../../../workers/temporal/connect.js';
import type { Lifetime } from './lifetime.js';
import { optimiseSooner } from './optimise-sooner.js';

interface NodeOptions {
  config: Config;
  /** `front` is a gateway without a worker. */
  role: 'gateway' | 'worker' | 'front';
  logger: Logger;
  lifetime: Lifetime;
  /** Fills in what each version of the config leaves to the state folder. */
  complete: (config: Config) => Config;
  /** The worker builds its sandbox on a thread of its own, which leaves this one free for a while. */
  whileWorkerStarts?: () => void;
  /** Runs once sent calls have been recorded, while the ledger is still open. */
  afterDrain?: () => Promise<void>;
}

export interface Node {
  parts: ServiceParts;
  config: () => Config;
  temporal: Temporal;
  reconfigure: (config: Config) => Promise<void>;
  health: () => Promise<Health>;
}

const PRUNE_EVERY_MS = 300_000;
const DRAIN_MARGIN_MS = 15_000;
/** A ledger that is down must not hold a new config back. */
const ENDING_MS_MAX = 2000;
const TEMPORAL_FAREWELL_MS = 5000;
const HEALTH_MS_MAX = 3000;

async function inTime<T>(check: Promise<T>, otherwise: T): Promise<T> {
  let found = otherwise;
  await atMost(
    HEALTH_MS_MAX,
    check.then((value) => (found = value)),
  );
  return found;
}

/** The ledger, Temporal, the upstreams, the worker and the sweep: what `serve` and `worker` have in common. */
export async function startNode({
  config: first,
  role,
  logger,
  lifetime,
  complete,
  whileWorkerStarts,
  afterDrain,
}: NodeOptions): Promise<Node> {
  requireDiskSpace(first.state);
  prepareStateFolder(first.state);
  // Temporal starts while the rest of the program loads.
  const connecting = connectTemporal({ config: first, logger, attach: role === 'worker' });
  lifetime.onStop(() =>
    connecting.then(
      (temporal) => temporal.close(),
      () => undefined,
    ),
  );
  const [temporal, modules] = await Promise.all([connecting, import('./node-modules.js')]);

  let rules = modules.compileRules(complete(first));
  const config = () => rules.config;
  const ledger = await modules.openLedger({ config: first, webhooks: () => config().webhooks, logger });
  lifetime.onStop(() => ledger.close());
  await ledger.keepWitness();
  await ledger.join();
  for (const check of [trackedByGit, secretsInSightOfGit])
    void check(first).then((warning) => warning && logger.warn(warning));
  // A worker recognises no caller, and may not know the admin's token.
  const endReplaced = (by: Config) =>
    role === 'worker' ? Promise.resolve() : modules.endReplacedAuthority(ledger, by);
  await endReplaced(config());

  if (first.checkpoints) {
    const publisher = modules.startCheckpointPublisher({
      ...first.checkpoints,
      checkpoint: async () => {
        ledger.assertOpen();
        return ledger.log.checkpoint();
      },
      logger,
    });
    lifetime.onStop(() => publisher.close());
  }
  const placement = modules.isPostgres(first.ledger)
    ? await modules.joinCluster({ ledger, config, role, logger })
    : modules.singleNode(first, role);
  lifetime.onStop(() => placement.close());
  const { ownQueue } = placement;
  const reporter = await modules.reportConfig({ ledger, config: config(), role, ownQueue, logger });
  if (first.servers.some(hasOAuth)) ledger.secrets.assertKey();
  const accounts = modules.createAccounts({ secrets: ledger.secrets, config, logger });
  const results = createResults(() => config().limits.bytes_in_flight);
  const upstreams = placement.lease
    ? modules.createClusterUpstreams({
        lease: placement.lease,
        ledger,
        config,
        logger,
        tokens: accounts,
        results,
      })
    : modules.createUpstreams({ config, logger, tokens: accounts, results });
  lifetime.onStop(() => upstreams.close());

  const givingUp = new AbortController();
  setMaxListeners(0, givingUp.signal, lifetime.stopping);
  const turns = createTurns();
  const callers = modules.createCallers();
  const unpaced = modules.createRuns({ temporal, taskQueue: first.temporal.task_queue, logger });
  const runs = modules.inTurns(unpaced, { ledger, turns, closing: lifetime.stopping });
  const runsPage =
    temporal.uiUrl &&
    `${temporal.uiUrl}/namespaces/${encodeURIComponent(first.temporal.namespace)}/workflows`;
  const parts = {
    ledger,
    upstreams,
    accounts,
    definitions: modules.createDefinitions({ ledger, upstreams, config, closing: lifetime.stopping, logger }),
    rules: () => rules,
    waking: modules.wakeOnCommit(ledger.feed, runs),
    placement,
    turns,
    results,
    callers,
    callerOf: callers.callerOf,
    notifier:
      first.slack &&
      (await import('../../notify/slack.js')).createSlackNotifier({ slack: first.slack, logger }),
    links: {
      request: (id: string) => `${baseUrl(config())}/#/requests/${id}`,
      run: (hash: string, runId?: string) =>
        runsPage && `${runsPage}/${hash}${runId ? `/${runId}/history` : ''}`,
    },
    givingUp: givingUp.signal,
    closing: lifetime.stopping,
    logger,
  };

  const steps = modules.createSteps(parts);
  const startingWorker =
    role === 'front'
      ? undefined
      : modules.startWorker({
          temporal,
          config: first,
          activities: modules.createActivities(steps, logger),
          ownQueue,
          logger,
        });
  whileWorkerStarts?.();
  const worker = await startingWorker;
  void worker?.crashed.then((cause) =>
    lifetime.fail(new Fault('temporal', `The Temporal worker stopped: ${cause}`)),
  );

  /** Lets sent calls finish and be recorded. Temporal may be gone, so telling it is not waited for long. */
  async function drain(): Promise<void> {
    const longestMs = Math.max(0, ...config().servers.map(({ timeout }) => timeout)) + DRAIN_MARGIN_MS;
    const deadline = after(longestMs, () => givingUp.abort());
    const stopped = worker?.close(steps.idle());
    await steps.idle();
    await afterDrain?.();
    await Promise.race([
      Promise.all([stopped, steps.woken()]),
      sleep(TEMPORAL_FAREWELL_MS, undefined, { ref: false }),
    ]);
    clearTimeout(deadline);
    givingUp.abort();
  }
  lifetime.onStop(drain);
  lifetime.onStop(() => reporter.close());
  const sweep = modules.startSweep({ ledger, runs, config, logger, isUnderWay: steps.isUnderWay, ownQueue });
  lifetime.onStop(() => sweep.close());
  const webhooks = modules.wakeWebhooks({ ledger, temporal, config, logger });
  lifetime.onStop(() => webhooks.close());
  if (role !== 'worker') lifetime.onStop(modules.notifyDesktop({ ledger, config, logger }));
  const pruning = modules.repeatedly(
    'pruning snapshots',
    () => Math.min(PRUNE_EVERY_MS, Math.max(config().snapshots.keep, 1000)),
    logger,
    () => modules.snapshotsOf(config()).prune(),
  );
  lifetime.onStop(() => pruning.close());
  // Not before, or it would spend time on code that runs only at the start.
  optimiseSooner();

  async function health(): Promise<Health> {
    const [ledgerProblem, temporalIsUp, pause] = await Promise.all([
      inTime(ledger.problem(), 'The ledger does not answer.'),
      temporal.healthy(),
      inTime(
        ledger.pauseOf().catch(() => undefined),
        undefined,
      ),
    ]);
    const workerIsUp = worker?.healthy() ?? true;
    const problems = [
      ledgerProblem,
      !temporalIsUp && 'Temporal does not answer.',
      !workerIsUp && 'The worker is not running.',
    ];
    return {
      ledger: ledgerProblem === undefined,
      temporal: temporalIsUp,
      worker: workerIsUp,
      problem: problems.filter(Boolean).join(' ') || undefined,
      ...modesOf(config()),
      paused: pause?.paused ?? null,
    };
  }

  return {
    parts,
    config,
    temporal,
    async reconfigure(next) {
      const compiled = modules.compileRules(complete(next));
      const end = () =>
        endReplaced(compiled.config).catch((error: unknown) =>
          logger.error({ cause: messageOf(error) }, 'cannot end the grants and permits of replaced tokens'),
        );
      // Before, so that none is used under the new config; and after, for what was made in between.
      await atMost(ENDING_MS_MAX, Promise.all([end(), ledger.flushReads()]));
      await atMost(ENDING_MS_MAX, reporter.announce(compiled.config));
      rules = compiled;
      upstreams.reconfigure();
      void end();
    },
    health,
  };
}
