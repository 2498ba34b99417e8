import { requestHref } from '../data/route.js';
import { createStore } from '../data/store.js';
import { Line } from './text.js';
import { withLocalTimes } from './time.js';

interface Failure {
  title: string;
  subject?: string;
  cause: string;
  requestId?: string;
}

const failures = createStore<Failure[]>([]);

/** Takes back what was said about a request, once a later vote on it has counted. */
export const clearFailures = (requestId: string): void =>
  failures.set(failures.get().filter((failure) => failure.requestId !== requestId));

export function reportFailure(failure: Failure): void {
  if (failure.requestId) clearFailures(failure.requestId);
  failures.set([...failures.get(), failure]);
}

/** They outlive the card, the page and the sign-in, because an approver has often moved on before the answer comes. */
export function Failures() {
  const all = failures.use();
  return (
    <div class="failures">
      {all.map((failure) => {
        const subject = <Line text={failure.subject ?? ''} charsMax={200} />;
        const dismiss = () => failures.set(failures.get().filter((other) => other !== failure));
        return (
          <div class="card" role="alert">
            <p>
              <b>{failure.title}</b>{' '}
              {failure.requestId ? <a href={requestHref(failure.requestId)}>{subject}</a> : subject}
              <br />
              <Line text={withLocalTimes(failure.cause)} />
            </p>
            <button type="button" class="link" onClick={dismiss}>
              Dismiss
            </button>
          </div>
        );
      })}
    </div>
  );
}
