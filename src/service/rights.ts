import { type Right, RIGHTS } from '../config/identity-schema.js';
import type { Config } from '../config/schema.js';
import type { Match } from '../core/judgement.js';
import { refuse, type Refusal } from '../core/result.js';
import type { RequestView } from '../core/views.js';
import type { Parts } from '../engine/parts.js';
import type { Sight } from '../ledger/history/sight.js';
import { compileMatch, type Names } from '../policy/match.js';
import type { Approver, Principal } from './gate.js';

type WithRights = Pick<Config, 'rights'>;
type WithRoles = Pick<Approver, 'roles'>;

/** One `match` for each entry that gives this approver that right. */
const matchesFor = ({ rights }: WithRights, who: WithRoles, right: Right): Match[] =>
  rights
    ?.filter(({ roles, can }) => can.includes(right) && roles.some((role) => who.roles.includes(role)))
    .map(({ match = {} }) => match) ?? [{}];

const fitsAll = (match: Match): boolean => Object.keys(match).length === 0;

/** With no `call`, whether they hold the right over the whole gateway. */
export const may = (config: WithRights, who: WithRoles, right: Right, call?: Names): boolean =>
  matchesFor(config, who, right).some(
    (match) => fitsAll(match) || (call !== undefined && compileMatch(match)(call)),
  );

/** Why an approver may not do this, if they may not. What an agent may do is not a matter of rights. */
export function lacksRight(
  config: WithRights,
  who: Principal,
  right: Right,
  call?: Names,
): Refusal | undefined {
  if (who.type === 'agent' || may(config, who, right, call)) return undefined;
  const over = call ? ` over ${call.tool} on ${call.server}` : '';
  const held = who.roles.length > 0 ? `whose roles are ${who.roles.join(', ')}` : 'who has no role';
  return refuse(
    'forbidden',
    `This takes the right "${right}"${over}, and \`rights\` does not give it to ${who.name}, ${held}.`,
  );
}

/** What they may do to at least some requests. Undefined with no `rights` in the config. */
export const rightsOf = (config: WithRights, who: Approver): Right[] | undefined =>
  config.rights && RIGHTS.filter((right) => matchesFor(config, who, right).length > 0);

/** Undefined for a caller from whom `rights` hide nothing. */
export function sightOf(config: WithRights, who: Principal): Sight | undefined {
  if (who.type === 'agent' || may(config, who, 'see')) return undefined;
  return { matches: matchesFor(config, who, 'see'), sees: (call) => may(config, who, 'see', call) };
}

/** A request also tells of earlier ones on its target, which this approver may not see. */
export async function asSeenBy(
  { ledger, rules }: Pick<Parts, 'ledger' | 'rules'>,
  who: Principal,
  request: RequestView,
): Promise<RequestView> {
  const sight = sightOf(rules().config, who);
  if (!sight) return request;
  const records = await Promise.all(request.earlier.map(({ id }) => ledger.loadRecord(id)));
  return {
    ...request,
    earlier: request.earlier.filter((_attempt, at) => records[at] && sight.sees(records[at])),
  };
}
