import type { ComponentChildren } from 'preact';
import { useErrorBoundary } from 'preact/hooks';
import { messageOf } from '../core/result.js';
import type { Overview } from '../core/views.js';
import { Banners } from './banners.js';
import { get, proof } from './data/api.js';
import { useLoad } from './data/hooks.js';
import { route } from './data/route.js';
import { useScrollKeys } from './data/scroll-keys.js';
import { AccountsPage } from './pages/accounts.js';
import { AuthorityPage } from './pages/authority.js';
import { HistoryPage } from './pages/history.js';
import { ObservedPage } from './pages/observed.js';
import { OverviewPage } from './pages/overview.js';
import { InboxPage, UnknownPage } from './pages/queue.js';
import { RequestPage } from './pages/request.js';
import { SignInPage } from './pages/sign-in.js';
import { ToolsPage } from './pages/tools.js';
import { QuestionHost } from './parts/question.js';
import { Empty } from './parts/states.js';
import { Line } from './parts/text.js';
import { SimilarHost } from './request/similar.js';
import { TopBar } from './top-bar.js';
import { SessionPage } from './pages/session.js';
import { SessionsPage } from './pages/sessions.js';

function Page({ page, id, query }: { page: string; id: string | undefined; query: string }) {
  const [error] = useErrorBoundary() as [unknown, unknown];
  if (error)
    return (
      <Empty icon="warning" title="This page could not be drawn">
        <Line text={messageOf(error)} />
      </Empty>
    );
  if (page === '') return <InboxPage />;
  if (page === 'unknown') return <UnknownPage />;
  if (page === 'history') return <HistoryPage query={query} />;
  if (page === 'overview') return <OverviewPage />;
  if (page === 'authority') return <AuthorityPage />;
  if (page === 'sessions') return id ? <SessionPage name={decodeURIComponent(id)} /> : <SessionsPage />;
  if (page === 'accounts') return <AccountsPage />;
  if (page === 'observed') return <ObservedPage />;
  if (page === 'tools') return <ToolsPage />;
  if (page === 'requests' && id) return <RequestPage id={id} />;
  return (
    <Empty icon="unknown" title="There is no such page">
      <a href="#/">Go to the inbox</a>
    </Empty>
  );
}

function Shell({ page, children }: { page: string; children: ComponentChildren }) {
  const overview = useLoad('backlog', () => get<Overview>('v1/overview?hours=1')).value;
  useScrollKeys();
  return (
    <div class="shell">
      <TopBar page={page} backlog={overview} />
      {children}
      <Banners overview={overview} />
      <QuestionHost />
      <SimilarHost />
    </div>
  );
}

export function App() {
  const [path = '', query = ''] = route.use().split('?');
  const [page = '', id] = path.split('/');
  const signedIn = proof.use();
  if (!signedIn || page === 'sign-in') return <SignInPage linkSecret={page === 'sign-in' ? id : undefined} />;
  return (
    <Shell page={page} key={signedIn}>
      <main key={path}>
        <Page page={page} id={id} query={query} />
      </main>
    </Shell>
  );
}
