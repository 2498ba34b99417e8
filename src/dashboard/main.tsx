import { render } from 'preact';
import { App } from './app.js';
import { acceptProof, rereadProof } from './data/api.js';
import { readRoute, replaceRoute, route } from './data/route.js';
import { Failures } from './parts/failures.js';
import './styles/base.css';
import './styles/shell.css';
import './styles/queue.css';
import './styles/request.css';
import './styles/values.css';
import './styles/details.css';
import './styles/pages.css';
import './styles/session.css';
import './styles/similar.css';

addEventListener('hashchange', readRoute);
addEventListener('popstate', readRoute);
// Another tab signed in or out.
addEventListener('storage', rereadProof);
readRoute();

async function start(): Promise<void> {
  // Back from the identity provider.
  const [, offered, page = ''] = /^signed-in\/([\w-]+)\/(.*)/.exec(route.get()) ?? [];
  if (offered) {
    replaceRoute(page);
    await acceptProof(offered).catch(() => undefined);
  }
  const root = document.getElementById('app');
  if (root) render([<App />, <Failures />], root);
}

void start();
