import { formatDuration } from '../../core/duration.js';
import type { BudgetView, GrantView } from '../../core/views.js';
import { Empty } from '../parts/states.js';
import { Line, useFirst } from '../parts/text.js';
import { Relative } from '../parts/time.js';

const NEARLY_SPENT = 0.8;
const SHOWN_FIRST = 48;

/** Works on the digits, because a double would round them. */
const grouped = (digits: string): string =>
  digits.replace(/^\d+/, (whole) => BigInt(whole).toLocaleString('en'));

function Budget({ budget, grant }: { budget: BudgetView; grant: GrantView | undefined }) {
  const share = Number(budget.left) <= 0 ? 1 : Number(budget.used) / Number(budget.limit);
  const scope = [budget.each, budget.grant && `grant ${grant?.name ?? budget.grant}`].filter(Boolean);
  return (
    <li class={`card budget ${share >= 1 ? 'bad' : share >= NEARLY_SPENT ? 'warn' : 'good'}`}>
      <p>
        <b>
          <Line text={budget.budget} />
        </b>{' '}
        <span class="muted">
          <Line text={scope.join(' · ') || 'one pool'} />
        </span>
      </p>
      <p>
        <strong>{grouped(budget.left)}</strong> left
      </p>
      <svg height="8" role="img" aria-label={`${Math.round(share * 100)}% used`}>
        <rect width="100%" height="8" rx="4" />
        <rect width={`${share * 100}%`} height="8" rx="4" />
      </svg>
      <p class="muted">
        {grouped(budget.used)} of {grouped(budget.limit)} used per {formatDuration(budget.per_ms)}
        <br />
        {budget.frees_at && ['More frees up ', <Relative at={budget.frees_at} />]}
      </p>
    </li>
  );
}

export function Budgets({ budgets, grants }: { budgets: BudgetView[]; grants: GrantView[] }) {
  const [shown, more] = useFirst(budgets, SHOWN_FIRST, 'budget');
  if (budgets.length === 0)
    return (
      <Empty icon="overview" title="No budget is in use">
        A budget from <code>budgets</code> in config, or from a grant, appears here once a call is charged to
        it.
      </Empty>
    );
  return (
    <>
      <ul class="budgets">
        {shown.map((budget) => (
          <Budget budget={budget} grant={grants.find(({ id }) => id === budget.grant)} />
        ))}
      </ul>
      {more}
    </>
  );
}
