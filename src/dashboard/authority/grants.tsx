import { useState } from 'preact/hooks';
import { formatDuration } from '../../core/duration.js';
import type { GrantView } from '../../core/views.js';
import { gatewayNow, send } from '../data/api.js';
import { useNow } from '../data/hooks.js';
import { ask } from '../parts/question.js';
import { Empty } from '../parts/states.js';
import { count, Line, useFirst } from '../parts/text.js';
import { Relative } from '../parts/time.js';

const SHOWN_FIRST = 48;

const anyOf = (globs: string | string[]): string =>
  Array.isArray(globs) && globs.length > 1 ? `{${globs.join(', ')}}` : String(globs);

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
                text={`Budget ${id}: ${String(limit)} ${sum ? `of ${sum}` : 'calls'} per ${formatDuration(per)}`}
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
export function Grants({ grants: all }: { grants: GrantView[] }) {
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
