import { factsIfUp, reversalInput } from '../engine/prepare.js';
import type { Right } from '../config/identity-schema.js';
import { sha256 } from '../core/hash.js';
import { callOf, factsOf, type RequestRecord, reversedBy, routeOf } from '../core/record.js';
import { isOpen } from '../core/request.js';
import { refuse, type Result } from '../core/result.js';
import { shorten } from '../core/text.js';
import { withRoomFor } from './answers.js';
import { checkCall } from './check-call.js';
import type { Agent, Gate, Principal } from './gate.js';
import { findRequest, nameOf } from './identities.js';
import { createIntake, type ServiceParts } from './intake.js';
import { RESTORE_TOOL } from '../core/snapshot-undo.js';
import { createRestores } from './restores.js';

const REASON_CHARS_MAX = 500;

const grantsOf = (who: Principal) => (who.type === 'agent' ? who.grants : []);

const askerOf = (who: Principal) => ({
  askedBy: nameOf(who),
  byApprover: who.type === 'approver' || undefined,
  grants: grantsOf(who),
});

type Calls = Pick<
  Gate,
  'submit' | 'status' | 'repeat' | 'undo' | 'planUndo' | 'recordUndo' | 'steps' | 'withdraw' | 'confirm'
>;

export function createCalls(parts: ServiceParts): Calls {
  const { ledger } = parts;
  const intake = createIntake(parts);
  const { place, answerWhenReady } = intake;
  const restores = createRestores(parts, intake);

  /** A stored result is given only to a caller who could make that call now. */
  async function lostRights(agent: Agent, record: RequestRecord): Promise<string | undefined> {
    if (record.executed === 'no' || record.observed || reversedBy(record)) return undefined;
    const { sent, judged } = await withRoomFor(parts, record, () => ledger.loadPayload(record.id));
    if (!sent) return undefined;
    const upstream = await factsIfUp(parts, routeOf(record), record.tool, sent.context);
    const input = {
      call: callOf(record, sent.args),
      request: factsOf(record),
      upstream,
      grants: agent.grants,
    };
    const { rulebook } = parts.rules();
    await rulebook.load(input.call, upstream, agent.grants);
    return rulebook.forbids(input, judged?.context ?? {});
  }

  async function onRequest<T>(
    who: Principal,
    id: string,
    right: Right,
    act: (record: RequestRecord) => Promise<Result<T>>,
  ) {
    const found = await findRequest(parts, who, id, right);
    return found.ok ? act(found.value) : found;
  }

  /** A sub-agent may read a request that answered its own identical call, but not take it back. */
  const onOwnRequest: typeof onRequest = (who, id, right, act) =>
    onRequest(who, id, right, async (record) => {
      const grant = grantsOf(who).at(-1)?.id;
      if (grant === undefined || record.grants.some((link) => link.id === grant)) return act(record);
      return refuse(
        'forbidden',
        `Request ${record.id} was made by another caller, so it is not yours to take back.`,
      );
    });

  return {
    async submit(agent, submission, wait = {}) {
      const { server, tool, args, idempotencyKey, session, sessionName, traceparent, meta, context } =
        submission;
      const call = { agent: agent.name, user: agent.user, env: agent.env, server, tool, args };
      const input = {
        call,
        origin: { type: 'call' },
        grants: agent.grants,
        callerKey: idempotencyKey,
        session,
        sessionName,
        traceparent,
        meta,
        context,
      } as const;
      return checkCall(parts, submission) ?? (await place(agent, input, wait));
    },

    status: (who, id, wait = {}) =>
      onRequest(who, id, 'see', async (record) => {
        const lost = who.type === 'agent' ? await lostRights(who, record) : undefined;
        if (lost)
          return refuse(
            'forbidden',
            `Request ${record.id} is ${record.status}, but its result is no longer yours to read. ${lost}`,
          );
        return answerWhenReady(who, record, 'new', { gone: wait.gone, waitMs: wait.waitMs ?? 0 });
      }),

    repeat: (who, id, reason, wait = {}) =>
      onRequest(who, id, 'repeat', async (record) => {
        const cannot = (why: string) =>
          refuse('not_repeatable', `Request ${record.id} cannot be repeated: ${why}.`);
        if (isOpen(record.status)) return cannot(`it has not ended, and its status is ${record.status}`);
        if (reversedBy(record)) return cannot(`it is the ${record.origin.type} of another request`);
        const { sent } = await ledger.loadPayload(record.id);
        if (!sent) return cannot('retention has erased its arguments');
        const unknown = record.executed === 'unknown' && record.kind !== 'read';
        return place(
          who,
          {
            call: callOf(record, sent.args),
            origin: { type: 'repeat', of: record.id },
            repeatsAction: record.repeatsAction ?? record.hash,
            ...askerOf(who),
            session: record.session,
            sessionName: record.sessionName,
            context: sent.context,
            redact: record.redact,
            remark: reason
              ? `${nameOf(who)} gave this reason to repeat it: ${shorten(reason, REASON_CHARS_MAX)}`
              : undefined,
            mustAsk: unknown ? `It repeats request ${record.id}, which may have run` : undefined,
          },
          wait,
        );
      }),

    undo: (who, id, wait = {}) =>
      onOwnRequest(who, id, 'undo', async (record) => {
        const cannot = (why: string) =>
          refuse('not_undoable', `Request ${record.id} cannot be undone: ${why}.`);
        const { reversal } = record;
        const payload = await ledger.loadPayload(record.id);
        const call = payload.ended?.undo;
        // A snapshot also takes back a call that failed half way, or never reported.
        if (wait.andLater || (call ? call.tool === RESTORE_TOOL : restores.has(record.id)))
          return restores.undo(who, record, wait);
        if (!call && record.executor === 'client' && record.claim)
          return cannot("the gateway's machine has no snapshot of it. Run `countersign undo` where it ran");
        if (record.status !== 'succeeded') return cannot(`its status is ${record.status}`);
        if (!reversal) return cannot('no undo applies to that call');
        const lapsed = reversal.state === 'available' && Date.now() >= (reversal.until ?? Infinity);
        if (lapsed || reversal.state === 'purged') return cannot('the time for that has passed');
        const input = reversalInput(record, payload, 'undo');
        if (!input) return cannot('retention has erased what an undo needs');
        return place(who, { ...input, ...askerOf(who), lapsesAt: reversal.until }, wait);
      }),

    planUndo: (who, id, andLater) =>
      onOwnRequest(who, id, 'undo', (record) => restores.plan(who, record, andLater)),
    recordUndo: (who, id, step, done) =>
      onOwnRequest(who, id, 'undo', (record) => restores.recordDone(who, record, step, done)),
    steps: restores.steps,

    withdraw: (who, id) =>
      onOwnRequest(who, id, 'withdraw', async (record) => {
        const withdrawn = await ledger.withdraw(record, nameOf(who));
        if (!withdrawn.ok) return withdrawn;
        return answerWhenReady(who, withdrawn.value, 'new', {});
      }),

    confirm: (agent, id, token, wait = {}) =>
      onRequest(agent, id, 'see', async (record) => {
        const casting = {
          by: record.agent,
          channel: 'token',
          vote: 'approve',
          tokenSha256: sha256(token),
        } as const;
        const voted = await ledger.recordVote(record, casting, parts.rules().eligible);
        return voted.ok ? answerWhenReady(agent, voted.value, 'new', wait) : voted;
      }),
  };
}
