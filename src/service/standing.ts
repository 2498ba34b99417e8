import { findAgent } from '../config/agents.js';
import { castVote } from '../core/approvals.js';
import { formatDuration, isoTime } from '../core/duration.js';
import { isId } from '../core/ids.js';
import { ok, type Refusal, refuse, type Result } from '../core/result.js';
import type { NewStanding, StandingTerms, StandingView, WaitingCall } from '../core/standing.js';
import type { Parts } from '../engine/parts.js';
import { compileGlob } from '../expr/index.js';
import { termsOf } from '../ledger/authority/standing.js';
import type { Maker } from '../ledger/requests/standing-votes.js';
import { conditionProblem, longestStanding } from '../policy/standing.js';
import { signedInAs } from './decisions.js';
import type { Approver } from './gate.js';
import { agentNamed, findRequest } from './identities.js';
import { lacksRight, may } from './rights.js';

export interface StandingOrder extends StandingTerms {
  expiresMs: number;
  uses?: number;
  channel: Maker['channel'];
  /** The request on whose card it was given. That one is approved too, covered or not. */
  request?: { id: string; hash?: string };
}

export interface StandingService {
  give(who: Approver, order: StandingOrder): Promise<Result<NewStanding>>;
  preview(who: Approver, terms: StandingTerms): Promise<Result<WaitingCall[]>>;
  list(who: Approver): Promise<StandingView[]>;
  revoke(who: Approver, id: string): Promise<Result<StandingView>>;
}

const invalid = (message: string) => refuse('invalid_request', message);

const makerOf = (who: Approver, channel: Maker['channel']): Maker => ({
  by: who.name,
  channel,
  signedIn: signedInAs(who),
  credential: who.credential,
});

export function createStanding(parts: Pick<Parts, 'ledger' | 'rules'>): StandingService {
  const { ledger, rules } = parts;

  function namesOf(terms: StandingTerms) {
    const { config } = rules();
    return { ...terms, env: agentNamed(config, terms.agent)?.env ?? config.defaults.env };
  }

  const sees = (who: Approver, by: string, terms: StandingTerms) =>
    by === who.name || may(rules().config, who, 'see', namesOf(terms));

  function checkTerms(who: Approver, terms: StandingTerms): Refusal | undefined {
    const { config } = rules();
    const lacking = lacksRight(config, who, 'vote', namesOf(terms));
    if (lacking) return lacking;
    const agent = findAgent(config, terms.agent);
    if (!agent) return invalid('There is no agent of that name in the config.');
    if (agent.signsIn !== (terms.user !== undefined)) {
      const advice = agent.signsIn ? 'acts for signed-in users, so name the `user`' : 'acts for no `user`';
      return invalid(`The agent ${agent.name} ${advice}.`);
    }
    if (!config.servers.some(({ name }) => compileGlob(terms.server)(name)))
      return invalid('There is no server of that name in the config.');
    const problem = terms.if === undefined ? undefined : conditionProblem(terms.if);
    return problem ? invalid(`The condition ${problem}.`) : undefined;
  }

  function checkLength(order: StandingOrder): Refusal | undefined {
    const longest = longestStanding(rules().config, namesOf(order));
    if (order.expiresMs <= longest) return undefined;
    return invalid(
      longest === 0
        ? 'These calls take no standing approval, because approvals.standing is 0s.'
        : `A standing approval for these calls lasts at most ${formatDuration(longest)}, which is approvals.standing.`,
    );
  }

  /** The request, if this approver's own vote on it would count. Otherwise nothing is given. */
  async function approvable(
    who: Approver,
    { id, hash }: { id: string; hash?: string },
    channel: Maker['channel'],
  ) {
    const found = await findRequest(parts, who, id, 'vote');
    if (!found.ok) return found;
    const record = found.value;
    if (hash !== undefined && hash !== record.hash)
      return refuse(
        'hash_mismatch',
        `Request ${record.id} is for the action ${record.hash}, not the one that this vote names.`,
      );
    const vote = { by: who.name, channel, vote: 'approve', signed_in: signedInAs(who) } as const;
    const tried = castVote(record, { ...vote, at: isoTime(Date.now()) }, rules().eligible, Date.now());
    return tried.ok || tried.code === 'already_voted' ? ok({ record, vote }) : tried;
  }

  return {
    async give(who, { request, channel, ...order }) {
      const refusal = checkTerms(who, order) ?? checkLength({ ...order, channel });
      if (refusal) return refusal;
      const own = request && (await approvable(who, request, channel));
      if (own && !own.ok) return own;
      const { eligible } = rules();
      const first = own?.value.record.id;
      const given = await ledger.giveStanding({ ...order, first }, makerOf(who, channel), eligible);
      if (own && !given.voted_on.includes(own.value.record.id))
        await ledger.recordVote(own.value.record, own.value.vote, eligible);
      return ok(given);
    },

    preview: async (who, terms) =>
      checkTerms(who, terms) ??
      ok(await ledger.previewStanding(terms, makerOf(who, 'api'), rules().eligible)),

    list: async (who) => (await ledger.listStanding(Date.now())).filter((each) => sees(who, each.by, each)),

    // Taking authority away is safe, so whoever may vote on these calls may revoke anyone's.
    async revoke(who, id) {
      const row = isId(id) ? await ledger.findStanding(id) : undefined;
      if (!row || !sees(who, row.approver, termsOf(row)))
        return refuse('not_found', 'There is no standing approval with that id.');
      const { config } = rules();
      const isFree = row.approver === who.name || may(config, who, 'admin');
      const refusal = isFree ? undefined : lacksRight(config, who, 'vote', namesOf(termsOf(row)));
      return refusal ?? ok(await ledger.revokeStanding(row, who.name));
    },
  };
}
