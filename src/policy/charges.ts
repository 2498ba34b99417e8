import { Decimal } from 'decimal.js';
import { ExactNumber } from '../core/json.js';
import type { Budget, Charge, GrantTerms } from '../core/judgement.js';
import { ok } from '../core/result.js';
import { evaluate, evaluateText, type Scope } from '../expr/index.js';
import { type Checked, deny, unevaluable } from './denial.js';
import { grantAllowance } from './grants.js';
import { compileMatch, conditionHolds, type Names } from './match.js';
import { MASK } from './redact.js';

const AMOUNT_MAX = new Decimal('1e60');
/** The ledger adds with a precision of 1000 digits. */
const PLACES_MAX = 900;
// A double keeps 15 digits faithfully; past them lies only the noise that makes 3 * 0.1 exceed 0.3.
const FRACTION_DIGITS = 15;

function amountOf(budget: Budget, scope: Scope): Checked<string> {
  if (budget.sum === undefined) return ok('1');
  const what = `The amount for the budget ${budget.id}`;
  const sum = evaluate(budget.sum, scope);
  if (!sum.ok) return deny(unevaluable(what, sum.problem));
  if (sum.value === null) return deny(`${what} is missing`);
  if (typeof sum.value !== 'number' && !(sum.value instanceof ExactNumber)) {
    return deny(`${what} is not a number`);
  }
  const amount = new Decimal(String(sum.value));
  if (amount.lessThan(0)) return deny(`${what} is negative`);
  if (!amount.lessThan(AMOUNT_MAX)) return deny(`${what} is too large`);
  if (amount.decimalPlaces() > PLACES_MAX) return deny(`${what} has too many decimal places`);
  const isExact = amount.isInteger() || sum.value instanceof ExactNumber;
  return ok((isExact ? amount : amount.toSignificantDigits(FRACTION_DIGITS)).toFixed());
}

/** A pool's name, where a redacted argument went into it. */
function labelOf(source: string, each: string, shown: Scope): string | undefined {
  const label = evaluateText(source, shown);
  if (label.ok && label.value === each) return undefined;
  return label.ok && label.value.includes(MASK) ? label.value : MASK;
}

function chargeOf(budget: Budget, scope: Scope, shown: () => Scope): Checked<Charge | undefined> {
  const applies = conditionHolds(budget.match.if, scope);
  if (!applies.ok) return deny(unevaluable(`The \`if\` of the budget ${budget.id}`, applies.problem));
  if (!applies.value) return ok(undefined);
  const amount = amountOf(budget, scope);
  if (!amount.ok) return amount;
  const each = budget.each === undefined ? ok('') : evaluateText(budget.each, scope);
  if (!each.ok) return deny(unevaluable(`The \`each\` of the budget ${budget.id}`, each.problem));
  const label = budget.each === undefined ? undefined : labelOf(budget.each, each.value, shown());
  return ok({
    budget: budget.id,
    each: each.value,
    ...(label !== undefined && { label }),
    amount: amount.value,
    limit: new Decimal(String(budget.limit)).toFixed(),
    perMs: budget.per,
    over: budget.over,
  });
}

/** What the call costs: to the config's budgets, then to those of every grant in its chain. */
export function chargesOf(
  budgets: Budget[],
  grants: GrantTerms[],
  call: Names,
  scope: Scope,
  shown: () => Scope,
): Checked<Charge[]> {
  const charges: Charge[] = [];
  const allowance = grantAllowance("the budgets of this token's grants");
  for (const owner of [{ id: undefined, budgets }, ...grants]) {
    for (const budget of owner.budgets.filter(({ match }) => compileMatch(match)(call))) {
      const find = () => chargeOf(budget, scope, shown);
      const charge = owner.id === undefined ? find() : allowance.covers(find);
      if (!charge.ok) return charge;
      if (charge.value) charges.push({ ...charge.value, ...(owner.id !== undefined && { grant: owner.id }) });
    }
  }
  return ok(charges);
}
