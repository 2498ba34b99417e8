// Undoing from the snapshots on this machine, and recording an undo that a caller made from its own.
import { countChanges, type UndoPlan } from '../core/disk-changes.js';
import { callOf, type RequestRecord } from '../core/record.js';
import { ok, refuse, type Result } from '../core/result.js';
import { planLines, restoreCall } from '../core/snapshot-undo.js';
import type { StepView } from '../core/views.js';
import type { CallInput } from '../engine/prepare.js';
import { reportOfRestore } from '../engine/restore.js';
import { snapshotsOf } from '../engine/snapshots.js';
import { deliver } from './answers.js';
import type { Answer, Principal, UndoOptions } from './gate.js';
import { findRequest, nameOf } from './identities.js';
import type { createIntake, ServiceParts } from './intake.js';

const FILES_SHOWN_MAX = 200;
const RECORD_WAIT_MS = 20_000;

export function createRestores(parts: ServiceParts, { place }: ReturnType<typeof createIntake>) {
  const { ledger } = parts;
  const snapshots = () => snapshotsOf(parts.rules().config);

  function inputOf(
    who: Principal,
    record: RequestRecord,
    requests: string[],
    attempt: number | string,
  ): CallInput {
    const { args, ...call } = restoreCall(record.server, requests);
    return {
      call: { ...callOf(record, { ...args, attempt }), ...call },
      origin: { type: 'undo', of: record.id },
      grants: who.type === 'agent' ? who.grants : [],
      askedBy: nameOf(who),
      byApprover: who.type === 'approver' || undefined,
      sessionName: record.sessionName,
    };
  }

  /** Anyone can use a session's name, so each step has to be the caller's own. */
  async function whyNotTheirs(who: Principal, requests: string[]) {
    const grant = who.type === 'agent' ? who.grants.at(-1)?.id : undefined;
    for (const id of requests) {
      const found = await findRequest(parts, who, id, 'undo');
      if (!found.ok && found.code === 'forbidden') return found;
      if (!found.ok || (grant && !found.value.grants.some((link) => link.id === grant)))
        return refuse('forbidden', 'A later step of that session was made by another caller.');
    }
    return undefined;
  }

  async function plan(who: Principal, record: RequestRecord, andLater = false): Promise<Result<UndoPlan>> {
    const { id, sessionName: session } = record;
    const planned = await snapshots().planUndo(
      andLater && session ? { session, since: id } : { request: id },
    );
    return (planned.ok && (await whyNotTheirs(who, planned.value.requests))) || planned;
  }

  async function undo(who: Principal, record: RequestRecord, options: UndoOptions): Promise<Result<Answer>> {
    if (record.status === 'executing' && record.executor !== 'client')
      return refuse('not_undoable', `Request ${record.id} cannot be undone: it is still running.`);
    // The snapshot is with the node that runs the server, which is also where the undo is judged.
    if (record.executor !== 'client' && !options.andLater && !parts.placement.isHere(record.server))
      return place(who, inputOf(who, record, [record.id], 1), options);
    const planned = await plan(who, record, options.andLater);
    if (!planned.ok) return planned;
    const { requests, changes, warnings } = planned.value;
    const earlier = snapshots()
      .steps()
      .filter(({ undoes }) => undoes?.join() === requests.join()).length;
    // With nothing more to put back, it is the last undo asked for again.
    const input = inputOf(
      who,
      record,
      requests,
      countChanges(changes) > 0 ? earlier + 1 : Math.max(1, earlier),
    );
    if (who.type === 'approver' || (warnings.length === 0 && !record.byApprover))
      return place(who, input, options);
    const mustAsk = record.byApprover
      ? 'It takes back what a person did'
      : "It may take back somebody else's changes";
    const remark = [
      ...warnings,
      `It would${planLines(planned.value, 20).join(';').replace(/ +/g, ' ')}`,
    ].join(' ');
    return place(who, { ...input, mustAsk, remark }, options);
  }

  async function recordDone(
    who: Principal,
    record: RequestRecord,
    step: string,
    done: UndoPlan,
  ): Promise<Result<Answer>> {
    if (who.type === 'agent' && record.executor !== 'client')
      return refuse(
        'forbidden',
        `The gateway ran request ${record.id}, so only an approver may say that it is undone.`,
      );
    const input = { ...inputOf(who, record, done.requests, step), executor: 'client' as const };
    const placed = await place(who, input, { waitMs: RECORD_WAIT_MS });
    if (!placed.ok || placed.value.request.status !== 'approved') return placed;
    const ref = { id: placed.value.request.id, agent: record.agent };
    const claim = await ledger.claim(ref, {
      sendWithinMs: RECORD_WAIT_MS,
      charges: [],
      mask: (text) => text,
    });
    const { config } = parts.rules();
    if (claim.won && snapshots().stepOf(step)?.undoes?.includes(record.id))
      await snapshots().rename(step, ref.id);
    const ended = claim.won
      ? await ledger.recordReply(ref, reportOfRestore(config, claim.record, done), config.timing.probe)
      : claim.record;
    return ok(await deliver(parts, ended, { how: 'new', toAgent: who.type === 'agent' }));
  }

  /** What each of a session's requests changed, as far as this machine knows. */
  async function steps(who: Principal, session?: string): Promise<StepView[]> {
    const all = snapshots()
      .steps()
      .filter((step) => step.session === session);
    const undone = new Set<string>();
    for (const { request, undoes = [] } of all.toReversed())
      if (!undone.has(request)) for (const id of undoes) undone.add(id);
    const views: StepView[] = [];
    for (const { request, root, changes } of all) {
      if (!(await findRequest(parts, who, request)).ok) continue;
      const cut = (paths: string[]) => paths.slice(0, FILES_SHOWN_MAX);
      views.push({
        request,
        root,
        undone: undone.has(request),
        count: changes ? countChanges(changes) : 0,
        changes: changes
          ? {
              added: cut(changes.added),
              changed: cut(changes.changed),
              removed: cut(changes.removed),
              git: changes.git.slice(0, FILES_SHOWN_MAX),
            }
          : null,
      });
    }
    return views;
  }

  return { plan, undo, recordDone, steps, has: (id: string) => snapshots().stepOf(id) !== undefined };
}
