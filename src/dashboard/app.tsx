import { useErrorBoundary } from 'preact/hooks';
import { messageOf } from '../core/result.js';
import { proof } from './data/api.js';
import { route } from './data/route.js';
import { AuthorityPage } from './pages/authority.js';
import { HistoryPage } from './pages/history.js';
import { OverviewPage } from './pages/overview.js';
import { InboxPage, UnknownPage } from './pages/queue.js';
import { RequestPage } from './pages/request.js';
import { SignInPage } from './pages/sign-in.js';
import { QuestionHost } from './parts/question.js';
import { Empty } from './parts/states.js';
import { Line } from './parts/text.js';
import { TopBar } from './top-bar.js';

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
  if (page === 'requests' && id) return <RequestPage id={id} />;
  return (
    <Empty icon="unknown" title="There is no such page">
      <a href="#/">Go to the inbox</a>
    </Empty>
  );
}

export function App() {
  const [path = '', query = ''] = route.use().split('?');
  const [page = '', id] = path.split('/');
  const signedIn = proof.use();
  if (!signedIn || page === 'sign-in') return <SignInPage linkSecret={page === 'sign-in' ? id : undefined} />;
  return (
    <div class="shell" key={signedIn}>
      <TopBar page={page} />
      <main key={path}>
        <Page page={page} id={id} query={query} />
      </main>
      <QuestionHost />
    </div>
  );
}
