import { useState } from 'preact/hooks';
import { formatDuration } from '../../core/duration.js';
import type { BudgetView, GrantView } from '../../core/views.js';
import { gatewayNow, getItems, send } from '../data/api.js';
import { useLoad, useNow } from '../data/hooks.js';
import { ask } from '../parts/question.js';
import { Await, Empty } from '../parts/states.js';
import { count, Line, useFirst } from '../parts/text.js';
import { Relative } from '../parts/time.js';

const NEARLY_SPENT = 0.8;
const SHOWN_FIRST = 48;

/** Works on the digits, because a double would round them. */
const grouped = (digits: string): string =>
  digits.replace(/^\d+/, (whole) => BigInt(whole).toLocaleString('en'));

const anyOf = (globs: string | string[]): string =>
  Array.isArray(globs) && globs.length > 1 ? `{${globs.join(', ')}}` : String(globs);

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

function Budgets({ budgets, grants }: { budgets: BudgetView[]; grants: GrantView[] }) {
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

const askToRevoke = ({ id, name, agent }: GrantView): void =>
  ask({
    title: 'Revoke this grant',
    subject: `${name}, under ${agent}`,
    consequence: 'Its token and every grant below it stop at once, with their pending and approved requests.',
    verb: 'Revoke',
    tone: 'danger',
    act: () => send('DELETE', `v1/grants/${encodeURIComponent(id)}`),
  });

function Grant({ grant, all }: { grant: GrantView; all: GrantView[] }) {
  const expired = Date.parse(grant.expires_at) <= useNow();
  const revoked = grant.revoked_at !== null;
  const active = !revoked && !expired;
  return (
    <li>
      <div class="grant">
        <div>
          <p>
            <b>
              <Line text={grant.name} />
            </b>{' '}
            <span class={active ? 'badge good' : 'badge plain'}>
              {revoked ? 'Revoked' : expired ? 'Expired' : 'Active'}
            </span>{' '}
            <span class="muted">
              under <Line text={grant.agent} />
              {active && [', expires ', <Relative at={grant.expires_at} />]}
            </span>
          </p>
          {grant.allow.map((rule) => (
            <code>
              <Line text={`${anyOf(rule.server)}/${anyOf(rule.tool)}${rule.if ? ` if ${rule.if}` : ''}`} />
            </code>
          ))}
          {grant.budgets.map(({ id, limit, sum, per }) => (
            <p class="muted">
              <Line
                text={`Budget ${id}: ${limit} ${sum ? `of ${sum}` : 'calls'} per ${formatDuration(per)}`}
              />
            </p>
          ))}
        </div>
        {active && (
          <button type="button" class="button" onClick={() => askToRevoke(grant)}>
            Revoke
          </button>
        )}
      </div>
      <GrantList grants={all.filter(({ parent }) => parent === grant.id)} all={all} />
    </li>
  );
}

function GrantList({ grants, all }: { grants: GrantView[]; all: GrantView[] }) {
  const oldestFirst = grants.toSorted((a, b) => a.created_at.localeCompare(b.created_at));
  const [shown, more] = useFirst(oldestFirst, SHOWN_FIRST, 'newer grant');
  return (
    <>
      <ul class="grants">
        {shown.map((grant) => (
          <Grant key={grant.id} grant={grant} all={all} />
        ))}
      </ul>
      {more}
    </>
  );
}

/** A grant that ends while the page is open keeps its place. */
function Grants({ grants: all }: { grants: GrantView[] }) {
  const [since, setSince] = useState(gatewayNow);
  const grants = all.filter(({ revoked_at, expires_at }) => Date.parse(revoked_at ?? expires_at) > since);
  const ended = all.length - grants.length;
  return (
    <>
      <GrantTree grants={grants} />
      {ended > 0 && (
        <button type="button" class="button" onClick={() => setSince(0)}>
          Show {count(ended, 'ended grant')}
        </button>
      )}
    </>
  );
}

function GrantTree({ grants }: { grants: GrantView[] }) {
  if (grants.length === 0)
    return (
      <Empty icon="key" title="No grant is active">
        An agent can hand a sub-agent a narrower token that expires, with <code>countersign grant</code>.
      </Empty>
    );
  const ids = new Set<string | null>(grants.map(({ id }) => id));
  return (
    <div class="card">
      <GrantList grants={grants.filter(({ parent }) => !ids.has(parent))} all={grants} />
    </div>
  );
}

export function AuthorityPage() {
  const loaded = useLoad('authority', () =>
    Promise.all([getItems<BudgetView>('v1/budgets'), getItems<GrantView>('v1/grants')]),
  );
  return (
    <div class="page">
      <header>
        <h1>Authority</h1>
      </header>
      <Await loaded={loaded}>
        {([budgets, grants]) => (
          <>
            <h2>Budgets</h2>
            <Budgets budgets={budgets} grants={grants} />
            <h2>Grants</h2>
            <Grants grants={grants} />
          </>
        )}
      </Await>
    </div>
  );
}
