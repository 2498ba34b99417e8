import { detailsOfFinding } from '../engine/outcome-details.js';
import { hasUnknownVoter, newerConfigFor } from '../engine/newer-config.js';
import type { Parts } from '../engine/parts.js';
import { findAgent } from '../config/agents.js';
import type { Right } from '../config/identity-schema.js';
import { actionHash } from '../core/hash.js';
import type { RequestRecord } from '../core/record.js';
import { ok, refuse, type Result } from '../core/result.js';
import type { RequestView } from '../core/views.js';
import { createRedactor } from '../policy/redact.js';
import { loadStored, viewById } from './answers.js';
import { checkCall } from './check-call.js';
import type { Approver, Gate } from './gate.js';
import { agentNamed, findRequest } from './identities.js';
import { asSeenBy, lacksRight } from './rights.js';

export const signedInAs = ({ issuer, roles }: Approver) =>
  issuer === undefined ? undefined : { issuer, roles };

/** What approvers decide. */
export function createDecisions(
  parts: Pick<Parts, 'ledger' | 'rules' | 'links'>,
): Pick<Gate, 'vote' | 'resolve' | 'permit' | 'setPaused'> {
  const { ledger, rules } = parts;

  async function decide(
    who: Approver,
    id: string,
    right: 'vote' | 'resolve',
    write: (record: RequestRecord) => Promise<Result<RequestRecord>>,
  ): Promise<Result<RequestView>> {
    const found = await findRequest(parts, who, id, right);
    const written = found.ok ? await write(found.value) : found;
    if (!written.ok) return written;
    return ok(await asSeenBy(parts, who, await viewById(parts, written.value.id)));
  }

  /** A comment goes into the receipt, which must not quote what `redact` names. */
  async function masked(record: RequestRecord, words: string): Promise<string> {
    if (record.redact.length === 0) return words;
    return createRedactor((await ledger.loadPayload(record.id)).sent?.args ?? {}, record.redact)(words);
  }

  return {
    vote: (who, id, { comment, ...input }) =>
      decide(who, id, 'vote', async (record) => {
        const { config } = rules();
        // The earlier approval would not be counted here, and this one could not be cast again.
        const wouldMiscount =
          input.vote === 'approve' && record.status === 'pending' && hasUnknownVoter(config, record);
        if (wouldMiscount && (await newerConfigFor(ledger, config, record)))
          return refuse(
            'unavailable',
            'This node has not loaded the newest config, so it does not know an earlier approver of this request. Your vote was not cast. Try again shortly.',
          );
        return ledger.recordVote(
          record,
          {
            ...input,
            by: who.name,
            signed_in: signedInAs(who),
            comment: comment?.trim() ? await masked(record, comment) : undefined,
          },
          rules().eligible,
        );
      }),

    resolve: (who, id, { executed, note }) =>
      decide(who, id, 'resolve', async (record) =>
        ledger.settle(record, {
          executed,
          by: { type: 'person', name: who.name, note: await masked(record, note) },
          ...(executed === 'yes' && detailsOfFinding(await loadStored(parts, record.id))),
        }),
      ),

    async permit(who, input) {
      const agent = agentNamed(rules().config, input.agent);
      if (!agent) return refuse('invalid_request', 'There is no agent of that name in the config.');
      const signsIn = findAgent(rules().config, agent.name)?.signsIn;
      if (signsIn !== (input.user !== undefined)) {
        const advice = signsIn ? 'acts for signed-in users, so name the `user`' : 'acts for no `user`';
        return refuse('invalid_request', `The agent ${agent.name} ${advice}.`);
      }
      const lacks = (right: Right) => lacksRight(rules().config, who, right, { ...input, env: agent.env });
      const refusal = lacks('vote') ?? lacks('see') ?? checkCall(parts, input);
      if (refusal) return refusal;
      const identity = actionHash({ ...input, env: agent.env }, null);
      const permit = await ledger.issuePermit(
        {
          agent: agent.name,
          identity,
          by: who.name,
          signedIn: signedInAs(who),
          credential: who.credential,
          expiresMs: input.expiresMs,
        },
        rules().eligible,
      );
      return ok(permit);
    },

    async setPaused(who, paused) {
      const refusal = lacksRight(rules().config, who, 'pause');
      if (refusal) return refusal;
      await ledger.setPaused(paused, who.name);
      return ok(await ledger.pauseOf());
    },
  };
}
