import type { BudgetView, GrantView } from '../../core/views.js';
import { Budgets } from '../authority/budgets.js';
import { Grants } from '../authority/grants.js';
import { StandingApprovals } from '../authority/standing.js';
import { getItems } from '../data/api.js';
import { useLoad } from '../data/hooks.js';
import { useRights } from '../data/me.js';
import { Await } from '../parts/states.js';

function BudgetsAndGrants() {
  const loaded = useLoad('authority', () =>
    Promise.all([getItems<BudgetView>('v1/budgets'), getItems<GrantView>('v1/grants')]),
  );
  return (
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
  );
}

export function AuthorityPage() {
  const can = useRights();
  return (
    <div class="page">
      <header>
        <h1>Authority</h1>
      </header>
      <StandingApprovals />
      {can('admin') && <BudgetsAndGrants />}
    </div>
  );
}
