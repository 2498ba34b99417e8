import { useState } from 'preact/hooks';
import type { Page, RequestView, StepView } from '../../core/views.js';
import { get, getItems } from '../data/api.js';
import { useLoad, useTask } from '../data/hooks.js';
import { requestHref } from '../data/route.js';
import { Await, Empty, Problem } from '../parts/states.js';
import { Line } from '../parts/text.js';
import { Relative } from '../parts/time.js';
import { askToRestore, Changes } from '../request/disk.js';
import { RequestBadge } from '../request/labels.js';

const PAGE_SIZE = 100;

async function loadSession(session: string, pages: number) {
  const requests: RequestView[] = [];
  const filter = new URLSearchParams({ session, limit: String(PAGE_SIZE) });
  let next: string | null = null;
  for (let page = 0; page < pages && (page === 0 || next !== null); page++) {
    if (next !== null) filter.set('cursor', next);
    const found: Page<RequestView> = await get(`v1/actions?${filter.toString()}`);
    requests.push(...found.items);
    next = found.next;
  }
  const steps = await getItems<StepView>(`v1/steps?session=${encodeURIComponent(session)}`);
  return { requests, steps, hasOlder: next !== null };
}

function Step({ request, step, isLast }: { request: RequestView; step?: StepView; isLast: boolean }) {
  const task = useTask();
  const undone = step?.undone === true || request.undo?.state === 'undone';
  const mayUndo = step && !undone && (step.changes === null || step.count > 0);
  const undoButton = (label: string, andLater: boolean) => (
    <button type="button" class="button" onClick={() => task.run(() => askToRestore(request, andLater))}>
      {label}
    </button>
  );
  return (
    <li class={step ? 'step' : 'step minor'}>
      <header>
        {undone ? <span class="badge plain">Undone</span> : <RequestBadge request={request} />}
        <a href={requestHref(request.id)}>
          <Line text={request.summary} charsMax={200} />
        </a>
        <Relative at={request.created_at} />
      </header>
      {step && (
        <div class="body">
          <div>
            {step.changes && <Changes changes={step.changes} total={step.count} />}
            {step.count === 0 && (
              <p class="muted">
                {step.changes ? 'It changed nothing on disk.' : 'It has not reported its end.'}
              </p>
            )}
            <Problem error={task.error} />
          </div>
          {mayUndo && (
            <div class="buttons">
              {undoButton('Undo', false)}
              {!isLast && request.origin.type !== 'undo' && undoButton('Undo from here on', true)}
            </div>
          )}
        </div>
      )}
    </li>
  );
}

export function SessionPage({ name }: { name: string }) {
  const [pages, setPages] = useState(1);
  return (
    <div class="page session">
      <header>
        <h1>
          Session <Line text={name} charsMax={200} />
        </h1>
      </header>
      <Await loaded={useLoad(`${pages} ${name}`, () => loadSession(name, pages))}>
        {({ requests, steps, hasOlder }) =>
          requests.length === 0 ? (
            <Empty icon="steps" title="No request has this session">
              <a href="#/sessions">See the recent sessions</a>
            </Empty>
          ) : (
            <>
              <p class="muted">
                {steps.length === 0 ? (
                  "The gateway's machine has no snapshots of this session."
                ) : (
                  <Line
                    text={`Newest first. Paths are in ${[...new Set(steps.map(({ root }) => root))].join(' or ')}.`}
                  />
                )}
              </p>
              <ol class="card">
                {requests.map((request) => (
                  <Step
                    key={request.id}
                    request={request}
                    step={steps.find((step) => step.request === request.id)}
                    isLast={steps.at(-1)?.request === request.id}
                  />
                ))}
              </ol>
              {hasOlder && (
                <button type="button" class="button" onClick={() => setPages(pages + 1)}>
                  Look further back
                </button>
              )}
            </>
          )
        }
      </Await>
    </div>
  );
}
