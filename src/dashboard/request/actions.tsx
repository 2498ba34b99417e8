import { useEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../core/result.js';
import type { RequestView } from '../../core/views.js';
import { useKeys, useTask } from '../data/hooks.js';
import { useRights } from '../data/me.js';
import { clearFailures, reportFailure } from '../parts/failures.js';
import { Icon } from '../parts/icon.js';
import { Problem } from '../parts/states.js';
import { subjectOf } from '../../core/headline.js';
import { needsSettling, RequestBadge } from './labels.js';
import { askToReject, askToRepeat, askToSettle, askToWithdraw, post } from './questions.js';
import { askToUndoStep } from './disk.js';
import { SimilarButton } from './similar.js';

/** A click this soon after a card appears was meant for whatever was there before. */
const ARMING_MS = 500;

function Button({ label, onClick }: { label: string; onClick: () => void }) {
  return (
    <button type="button" class="button" onClick={onClick}>
      {label}
    </button>
  );
}

function Vote({ request }: { request: RequestView }) {
  const approveButton = useRef<HTMLButtonElement>(null);
  const [armed, setArmed] = useState(false);
  const [voted, setVoted] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), ARMING_MS);
    return () => clearTimeout(timer);
  }, []);
  useKeys({ a: () => approveButton.current?.focus(), r: () => askToReject(request) });

  const report = (title: string, cause: string) =>
    reportFailure({ title, subject: subjectOf(request), cause, requestId: request.id });

  function approve({ detail: clicks }: MouseEvent): void {
    if (voted || clicks > 1) return;
    if (!armed)
      return report('Not approved:', 'The card had only just appeared. Read it, and approve again.');
    setVoted(true);
    post(request, 'approve', { hash: request.hash }).then(
      () => clearFailures(request.id),
      (error: unknown) => {
        setVoted(false);
        report('Your approval failed:', messageOf(error));
      },
    );
  }

  return (
    <>
      <SimilarButton request={request} />
      <button type="button" class="button" aria-keyshortcuts="R" onClick={() => askToReject(request)}>
        Reject <kbd aria-hidden="true">R</kbd>
      </button>
      <button
        type="button"
        class="button primary"
        ref={approveButton}
        aria-keyshortcuts="A"
        aria-disabled={!armed || voted}
        onClick={approve}
      >
        <Icon name="check" /> Approve <kbd aria-hidden="true">A ↵</kbd>
      </button>
    </>
  );
}

export function Actions({ request }: { request: RequestView }) {
  const task = useTask();
  const can = useRights();
  const { status, needs, hash } = request;
  const [wasPending, setWasPending] = useState(false);
  if (status === 'pending' && !wasPending) setWasPending(true);
  const votesHere = needs?.channels.includes('api') ?? true;
  const mayHaveRun = request.ended_at !== null && request.executed !== 'no';
  const repeatable = can('repeat') && mayHaveRun && request.kind !== 'read' && request.args !== null;
  return (
    <footer class="actions">
      <Problem error={task.error} />
      {status === 'pending' && !votesHere && (
        <p class="notice plain">Its policy takes no votes from the dashboard.</p>
      )}
      <p role="status">
        <RequestBadge request={request} />
        {status === 'pending' &&
          needs &&
          request.approvals.length > 0 &&
          ` ${needs.given} of ${needs.quorum} approvals`}
        <code title={`The action's hash: ${hash}`}>{hash.slice(0, 12)}…</code>
      </p>
      <div class="buttons">
        {can('withdraw') && ['received', 'pending', 'approved'].includes(status) && (
          <button type="button" class="button quiet" onClick={() => askToWithdraw(request)}>
            Withdraw
          </button>
        )}
        {status === 'pending' && votesHere && can('vote') && <Vote request={request} />}
        {repeatable && <Button label="Repeat" onClick={() => askToRepeat(request)} />}
        {status === 'succeeded' && request.undo?.state === 'available' && can('undo') && (
          <Button label="Undo" onClick={() => task.run(() => askToUndoStep(request))} />
        )}
        {can('resolve') && needsSettling(request) && (
          <>
            <Button label="It did not happen" onClick={() => askToSettle(request, 'no')} />
            <Button label="It happened" onClick={() => askToSettle(request, 'yes')} />
          </>
        )}
        {wasPending && status !== 'pending' && <span class="vacated" />}
      </div>
    </footer>
  );
}
