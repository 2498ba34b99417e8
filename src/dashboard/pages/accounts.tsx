import { type AccountView, holderText, type LoginView } from '../../core/accounts.js';
import { get, getItems, send } from '../data/api.js';
import { useLoad, useTask } from '../data/hooks.js';
import { ask } from '../parts/question.js';
import { Await, Empty, Problem } from '../parts/states.js';
import { Line, useFirst } from '../parts/text.js';
import { Relative } from '../parts/time.js';

const SHOWN_FIRST = 100;

const askToDisconnect = ({ server, holder }: AccountView): void =>
  ask({
    title: 'Disconnect this account',
    subject: `${server}, for ${holderText(holder)}`,
    consequence: 'Its calls fail until someone signs in again, even those that are already approved.',
    verb: 'Disconnect',
    tone: 'danger',
    act: () =>
      send('POST', 'v1/accounts/logout', { server, ...(holder.name && { [holder.type]: holder.name }) }),
  });

async function connect({ server, holder }: AccountView): Promise<void> {
  const agent = holder.type === 'agent' ? holder.name : undefined;
  location.assign((await send<LoginView>('POST', 'v1/accounts/login', { server, agent })).url);
}

function Account({ account, me }: { account: AccountView; me: string }) {
  const { server, holder, state, problem, scopes, connected_at, connected_by } = account;
  const task = useTask();
  const connected = state === 'connected';
  return (
    <li>
      <div class="grant">
        <div>
          <p>
            <b>
              <Line text={server} />
            </b>{' '}
            <span class={connected ? 'badge good' : 'badge plain'}>
              {connected ? 'Connected' : 'Needs a sign-in'}
            </span>{' '}
            <span class="muted">
              <Line text={`for ${holderText(holder)}`} />
              {connected_at && [
                <Line text={`, connected by ${connected_by} `} />,
                <Relative at={connected_at} />,
              ]}
            </span>
          </p>
          {scopes.length > 0 && (
            <code>
              <Line text={scopes.join(' ')} />
            </code>
          )}
          {problem && (
            <p class="muted">
              <Line text={`Why: ${problem}.`} />
            </p>
          )}
          <Problem error={task.error} />
        </div>
        {!connected && (holder.type !== 'user' || holder.name === me) && (
          <button
            type="button"
            class="button"
            disabled={task.busy}
            onClick={() => task.run(() => connect(account))}
          >
            Connect
          </button>
        )}
        {(connected || problem) && (
          <button type="button" class="button" onClick={() => askToDisconnect(account)}>
            Disconnect
          </button>
        )}
      </div>
    </li>
  );
}

function AccountList({ accounts, me }: { accounts: AccountView[]; me: string }) {
  const [shown, more] = useFirst(accounts, SHOWN_FIRST, 'more account');
  if (accounts.length === 0)
    return (
      <Empty icon="key" title="No server needs an account">
        A server with <code>oauth</code> in the config is connected here.
      </Empty>
    );
  return (
    <div class="card">
      <ul class="grants">
        {shown.map((account) => (
          <Account key={JSON.stringify([account.server, account.holder])} account={account} me={me} />
        ))}
      </ul>
      {more}
    </div>
  );
}

export function AccountsPage() {
  const loaded = useLoad('accounts', () =>
    Promise.all([getItems<AccountView>('v1/accounts'), get<{ name: string }>('v1/me')]),
  );
  return (
    <div class="page">
      <header>
        <h1>Connected accounts</h1>
      </header>
      <Await loaded={loaded}>{([accounts, me]) => <AccountList accounts={accounts} me={me.name} />}</Await>
    </div>
  );
}
