// A config does not reach all nodes at once. One that is behind ends no request: it leaves that to one that is not.
import { findAgent } from '../config/agents.js';
import { rulesVersionOf } from '../config/rules-version.js';
import type { Config } from '../config/schema.js';
import type { RequestRecord } from '../core/record.js';
import { provesPerson } from '../core/request.js';
import type { Agenda } from '../core/steps.js';
import type { NewerConfig } from '../ledger/cluster/configs.js';
import type { Ledger } from '../ledger/ledger.js';

/** How long a config may take to reach every node. Past that, the nodes may be meant to differ. */
const ROLLOUT_MS = 300_000;
const LOOK_AGAIN_MS_MIN = 500;
const LOOK_AGAIN_MS_MAX = 10_000;

export const hasUnknownVoter = (config: Config, { votes }: RequestRecord): boolean =>
  votes.some(
    ({ by, channel, signed_in }) =>
      provesPerson(channel) &&
      (signed_in
        ? config.oidc?.issuer !== signed_in.issuer
        : !config.approvers?.some(({ name }) => name === by)),
  );

/** Whether the request names someone or something that `config` lacks, and that a newer one may have brought. */
function namesSomethingNew(config: Config, record: RequestRecord, { firstAt }: NewerConfig): boolean {
  // Nodes' clocks agree only so far.
  const since = firstAt - config.timing.send_by;
  const isKnown =
    findAgent(config, record.agent) && config.servers.some(({ name }) => name === record.server);
  if (!isKnown && record.createdAt >= since) return true;
  return hasUnknownVoter(config, record) && record.votes.some(({ at }) => Date.parse(at) >= since);
}

/** The newer config of a running node, if that should decide this request in place of `config`. */
export async function newerConfigFor(
  ledger: Ledger,
  config: Config,
  record: RequestRecord,
): Promise<NewerConfig | undefined> {
  const now = Date.now();
  const newer = await ledger.configNewerThan(rulesVersionOf(config), now);
  return newer && (now < newer.lastAt + ROLLOUT_MS || namesSomethingNew(config, record, newer))
    ? newer
    : undefined;
}

class LeftToNewer extends Error {
  constructor(readonly queue: string | undefined) {
    super('This node has an older config than another, so it leaves the call to that one.');
  }
}

/** For a step that is about to end a request by `config`. Throws what `createHandovers` catches. */
export async function leaveIfBehind(ledger: Ledger, config: Config, record: RequestRecord): Promise<void> {
  const newer = await newerConfigFor(ledger, config, record);
  if (newer) throw new LeftToNewer(newer.queue);
}

export function createHandovers() {
  const left = new Map<string, { queue?: string; waitMs: number }>();
  return {
    /** The same step, which gives the request back unchanged if it was left to another node. */
    catching:
      <T>(step: (record: RequestRecord) => Promise<T>) =>
      (record: RequestRecord): Promise<T | RequestRecord> =>
        step(record).catch((error: unknown) => {
          if (!(error instanceof LeftToNewer)) throw error;
          const waitMs = Math.round((Date.now() - record.createdAt) / 10);
          left.set(record.id, {
            queue: error.queue,
            waitMs: Math.min(Math.max(waitMs, LOOK_AGAIN_MS_MIN), LOOK_AGAIN_MS_MAX),
          });
          return record;
        }),

    /** Whether a step on that request was left to another node, and no agenda has said so yet. */
    isLeft: (requestId: string) => left.has(requestId),

    /** Sends each such step to that node. Where it has no worker, or the step is bound to the home, the run waits. */
    reroute: (agenda: Agenda): Agenda => {
      let { waitMs } = agenda;
      const tasks = agenda.tasks.flatMap((task) => {
        const handover = left.get(task.requestId);
        if (!handover || (task.step !== 'judge' && task.step !== 'execute')) return task;
        left.delete(task.requestId);
        if (handover.queue && !task.queue) return { ...task, queue: handover.queue };
        waitMs = Math.min(waitMs ?? Infinity, handover.waitMs);
        return [];
      });
      return { ...agenda, tasks, waitMs };
    },
  };
}
