import { applicationFor, factsIfUp, type Order } from '../../activities/application.js';
import type { Parts } from '../../activities/parts.js';
import { checkArguments, isDeeperThan } from '../core/bounds.js';
import { sha256 } from '../core/hash.js';
import { RESERVED_KEY } from '../core/new-request.js';
import { callOf, factsOf, type RequestRecord, reversedBy } from '../core/record.js';
import { isOpen } from '../core/request.js';
import { ok, type Refusal, refuse, type Result } from '../core/result.js';
import { shorten, visibleLine } from '../core/text.js';
import { answerOf, deliver, type Delivery } from './answers.js';
import type { Callers } from './callers.js';
import { canElicit } from './dialog.js';
import { readDirectly } from './direct-read.js';
import type { Agent, Answer, Gate, Patience, Principal, Submission } from './gate.js';
import { hold, type Holding } from './hold.js';
import { findRequest, nameOf } from './identities.js';

const NAME_CHARS_MAX = 256;
const REASON_CHARS_MAX = 500;

export interface ServiceParts extends Parts {
  callers: Callers;
}

const isPlainName = (text: string) =>
  text.length > 0 && text.length <= NAME_CHARS_MAX && !/[\p{Cc}\p{Surrogate}]/u.test(text);

export function checkCall(
  { rules }: Parts,
  { server, tool, args, idempotencyKey: key, meta }: Submission,
): Refusal | undefined {
  const { servers, limits } = rules().config;
  if (!servers.some(({ name }) => name === server)) {
    const known = servers.map(({ name }) => name).join(', ') || 'none';
    return refuse(
      'unknown_server',
      `There is no server named ${shorten(visibleLine(server), 100)}. The servers are: ${known}.`,
    );
  }
  const plain = `must be 1 to ${NAME_CHARS_MAX} characters of valid Unicode, with no control character`;
  if (!isPlainName(tool)) return refuse('invalid_request', `A tool's name ${plain}.`);
  if (key !== undefined && !isPlainName(key))
    return refuse('invalid_request', `An idempotency key ${plain}.`);
  if (key !== undefined && RESERVED_KEY.test(key)) {
    return refuse(
      'invalid_request',
      "Keys that begin with repeat:, undo:, purge: or fresh: are the gateway's own. Choose another.",
    );
  }
  if (isDeeperThan(meta, limits.depth))
    return refuse('too_deep', `_meta nests deeper than ${limits.depth} levels, which is limits.depth.`);
  return checkArguments(args, limits.depth);
}

type Calls = Pick<Gate, 'submit' | 'status' | 'repeat' | 'undo' | 'withdraw' | 'confirm'>;

export function createCalls(parts: ServiceParts): Calls {
  const { ledger, runs, callers, closing } = parts;
  let inFlight = 0;

  async function answerWhenReady(
    who: Principal,
    record: RequestRecord,
    how: Delivery['how'],
    holding: Omit<Holding, 'isAgent'>,
  ) {
    const isAgent = who.type === 'agent';
    const leave = callers.enter(record.id, isAgent ? holding.caller : undefined);
    const latest = await hold(parts, record, { ...holding, isAgent }).finally(leave);
    const there = !(holding.gone ?? holding.caller?.gone)?.aborted;
    return ok(await deliver(parts, latest, { how, toAgent: isAgent && there }));
  }

  async function place(who: Principal, order: Order, patience: Patience): Promise<Result<Answer>> {
    if (closing.aborted)
      return refuse(
        'unavailable',
        'The gateway is stopping. Nothing was sent. Make the same call again in a moment.',
      );
    const { in_flight } = parts.rules().config.limits;
    if (inFlight >= in_flight) {
      return refuse(
        'overloaded',
        `The gateway has ${in_flight} calls in progress, which is limits.in_flight. Nothing was sent. Try again shortly.`,
      );
    }
    inFlight++;
    let counted = true;
    const release = () => {
      if (counted) inFlight--;
      counted = false;
    };
    try {
      const application = await applicationFor(parts, {
        ...order,
        canElicit: who.type === 'agent' && canElicit(patience.caller),
      });
      const read = await readDirectly(parts, application, patience.caller);
      if (read) return ok(answerOf(parts, read, { how: 'new', toAgent: true }));

      const admitted = await ledger.admit({ ...application, byApprover: who.type === 'approver' });
      if (!admitted.ok) return admitted;
      const { how, record } = admitted.value;
      const woken = how === 'new' && isOpen(record.status) ? runs.start(record) : undefined;
      if (woken) parts.logger.debug({ request: record.id, hash: record.hash }, 'admitted');
      return await answerWhenReady(who, record, how, { ...patience, woken, onPending: release });
    } finally {
      release();
    }
  }

  /** A stored result is given only to a caller who could make that call now. */
  async function lostRights(agent: Agent, record: RequestRecord): Promise<string | undefined> {
    if (record.executed === 'no' || record.observed || reversedBy(record)) return undefined;
    const { sent, judged } = await ledger.loadPayload(record.id);
    if (!sent) return undefined;
    const upstream = await factsIfUp(parts, record, record.session);
    const input = {
      call: callOf(record, sent.args),
      request: factsOf(record),
      upstream,
      grants: agent.grants,
    };
    return parts.rules().rulebook.forbids(input, judged?.context ?? {});
  }

  async function onRequest(
    who: Principal,
    id: string,
    act: (record: RequestRecord) => Promise<Result<Answer>>,
  ) {
    const found = await findRequest(parts, who, id);
    return found.ok ? act(found.value) : found;
  }

  const grantsOf = (who: Principal) => (who.type === 'agent' ? who.grants : []);

  return {
    async submit(agent, submission, patience = {}) {
      const { server, tool, args, idempotencyKey, session, traceparent, meta } = submission;
      const call = { agent: agent.name, env: agent.env, server, tool, args };
      const order = {
        call,
        origin: { type: 'call' },
        grants: agent.grants,
        callerKey: idempotencyKey,
        session,
        traceparent,
        meta,
      } as const;
      return checkCall(parts, submission) ?? (await place(agent, order, patience));
    },

    status: (who, id, patience = {}) =>
      onRequest(who, id, async (record) => {
        const lost = who.type === 'agent' ? await lostRights(who, record) : undefined;
        if (lost)
          return refuse(
            'forbidden',
            `Request ${record.id} is ${record.status}, but its result is no longer yours to read. ${lost}`,
          );
        return answerWhenReady(who, record, 'new', { gone: patience.gone, waitMs: patience.waitMs ?? 0 });
      }),

    repeat: (who, id, reason, patience = {}) =>
      onRequest(who, id, async (record) => {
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
            grants: grantsOf(who),
            session: record.session,
            redact: record.redact,
            remark: reason
              ? `${nameOf(who)} gave this reason to repeat it: ${shorten(reason, REASON_CHARS_MAX)}`
              : undefined,
            mustAsk: unknown ? `It repeats request ${record.id}, which may have run` : undefined,
          },
          patience,
        );
      }),

    undo: (who, id, patience = {}) =>
      onRequest(who, id, async (record) => {
        const cannot = (why: string) =>
          refuse('not_undoable', `Request ${record.id} cannot be undone: ${why}.`);
        const { reversal } = record;
        if (record.status !== 'succeeded') return cannot(`its status is ${record.status}`);
        if (!reversal) return cannot('no undo applies to that call');
        const lapsed = reversal.state === 'available' && Date.now() >= (reversal.until ?? Infinity);
        if (lapsed || reversal.state === 'purged') return cannot('the time for that has passed');
        const undo = (await ledger.loadPayload(record.id)).ended?.undo;
        if (!undo) return cannot('retention has erased what an undo needs');
        const call = { agent: record.agent, env: record.env, ...undo };
        const { session, redact } = record;
        return place(
          who,
          {
            call,
            origin: { type: 'undo', of: record.id },
            grants: grantsOf(who),
            session,
            redact,
            lapsesAt: reversal.until,
          },
          patience,
        );
      }),

    withdraw: (who, id) =>
      onRequest(who, id, async (record) => {
        const grant = grantsOf(who).at(-1)?.id;
        if (grant !== undefined && !record.grants.some((link) => link.id === grant)) {
          return refuse(
            'forbidden',
            `Request ${record.id} was made by another caller, so it is not yours to withdraw.`,
          );
        }
        const withdrawn = await ledger.withdraw(record, nameOf(who));
        if (!withdrawn.ok) return withdrawn;
        void runs.signal(withdrawn.value);
        return answerWhenReady(who, withdrawn.value, 'new', {});
      }),

    confirm: (agent, id, token, patience = {}) =>
      onRequest(agent, id, async (record) => {
        const casting = {
          by: record.agent,
          channel: 'token',
          vote: 'approve',
          tokenSha256: sha256(token),
        } as const;
        const voted = await ledger.recordVote(record, casting, parts.rules().electorate);
        return voted.ok
          ? answerWhenReady(agent, voted.value, 'new', { ...patience, woken: runs.signal(voted.value) })
          : voted;
      }),
  };
}
