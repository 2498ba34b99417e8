import { render } from 'preact';
import { App } from './app.js';
import { rereadProof } from './data/api.js';
import { readRoute } from './data/route.js';
import './styles/base.css';
import './styles/shell.css';
import './styles/queue.css';
import './styles/request.css';
import './styles/values.css';
import './styles/details.css';
import './styles/pages.css';
import './styles/session.css';

addEventListener('hashchange', readRoute);
// Another tab signed in or out.
addEventListener('storage', rereadProof);
readRoute();

const root = document.getElementById('app');
if (root) render(<App />, root);
