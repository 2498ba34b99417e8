import { useState } from 'preact/hooks';
import { providerSignInUrl, signIn } from '../data/api.js';
import { useLoad, useTask } from '../data/hooks.js';
import { replaceRoute, route } from '../data/route.js';
import { Problem } from '../parts/states.js';

/** A link is spent by a click, because some link previews run scripts. */
export function SignInPage({ linkSecret }: { linkSecret?: string }) {
  const [token, setToken] = useState('');
  const task = useTask();
  const provider = useLoad('provider', providerSignInUrl, false).value;

  function submit(event: Event): void {
    event.preventDefault();
    task.run(() =>
      linkSecret
        ? signIn('link', linkSecret).finally(() => replaceRoute(''))
        : signIn('session', token.trim()),
    );
  }

  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src="dashboard/icon.svg" alt="" width="44" height="44" />
        <h1>Countersign</h1>
        <p class="muted">Decide what your agents may do, and see what they did.</p>
        {provider && !linkSecret && (
          <a class="button primary" href={`${provider}?page=${encodeURIComponent(route.get())}`}>
            Use single sign-on
          </a>
        )}
        {linkSecret ? (
          <p>This link signs in one browser, once.</p>
        ) : (
          <label>
            Approver token
            <input
              type="password"
              autocomplete="current-password"
              required
              autofocus
              value={token}
              onInput={(event) => setToken(event.currentTarget.value)}
            />
          </label>
        )}
        <Problem error={task.error} />
        <button class={provider && !linkSecret ? 'button' : 'button primary'} aria-disabled={task.busy}>
          Sign in
        </button>
        {!linkSecret && !provider && (
          <p class="muted small">
            Tokens are set under <code>approvers</code> in config. With none there, the token of{' '}
            <code>admin</code> is in the gateway's state folder.
          </p>
        )}
      </form>
    </main>
  );
}
