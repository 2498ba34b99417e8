import { countChanges, type DiskChanges, type UndoPlan } from '../../core/disk-changes.js';
import { gitChangeText } from '../../core/snapshot-undo.js';
import type { RequestView } from '../../core/views.js';
import { actionPath, send } from '../data/api.js';
import { requestHref } from '../data/route.js';
import { ask } from '../parts/question.js';
import { count, Line } from '../parts/text.js';
import type { Tone } from './labels.js';
import { askToUndo, post } from './questions.js';

const OPEN_MAX = 8;
const DONE = { added: 'added', changed: 'changed', removed: 'removed' };
const TO_DO = { added: 'restore', changed: 'revert', removed: 'remove' };

type Row = [verb: string, tone: Tone, text: string];

function Rows({ rows }: { rows: Row[] }) {
  return (
    <ul class="changes">
      {rows.map(([verb, tone, text]) => (
        <li>
          <span class={tone}>{verb}</span>
          <code>
            <Line text={text} />
          </code>
        </li>
      ))}
    </ul>
  );
}

/** `total` counts those that the gateway left out of a long list too. */
export function Changes({
  changes,
  total,
  verbs = DONE,
}: {
  changes: DiskChanges;
  total: number;
  verbs?: typeof DONE;
}) {
  const rows = [
    ...changes.removed.map((path): Row => [verbs.removed, 'bad', path]),
    ...changes.changed.map((path): Row => [verbs.changed, 'warn', path]),
    ...changes.git.map((change): Row => ['git', 'busy', gitChangeText(change)]),
    ...changes.added.map((path): Row => [verbs.added, 'good', path]),
  ];
  return (
    <>
      <Rows rows={rows.slice(0, OPEN_MAX)} />
      {total > OPEN_MAX && (
        <details>
          <summary>{total - OPEN_MAX} more</summary>
          <Rows rows={rows.slice(OPEN_MAX)} />
          {total > rows.length && <p class="muted">And {total - rows.length} that are not listed.</p>}
        </details>
      )}
    </>
  );
}

function Plan({ plan: { changes, left, warnings } }: { plan: UndoPlan }) {
  return (
    <div class="undo-plan">
      {warnings.map((warning) => (
        <p class="notice warn">
          <Line text={warning} />
        </p>
      ))}
      <Changes changes={changes} total={countChanges(changes)} verbs={TO_DO} />
      {countChanges(changes) === 0 && <p>There is nothing to put back.</p>}
      <Rows rows={left.map(({ path, why }) => ['leave', 'plain', `${path}: ${why}`])} />
    </div>
  );
}

/** Shows what an undo from snapshots would change, and asks. */
export async function askToRestore(
  request: RequestView,
  andLater: boolean,
  then?: (undo: RequestView) => void,
) {
  const plan = await send<UndoPlan>('POST', `${actionPath(request.id)}/plan-undo`, { and_later: andLater });
  const later = plan.requests.length - 1;
  ask({
    title: later > 0 ? `Undo this and ${count(later, 'later step')}` : 'Undo this',
    subject: request.summary,
    consequence:
      'This puts back files in the workspace, and nothing outside it. The undo can itself be undone.',
    details: <Plan plan={plan} />,
    verb: 'Undo',
    act: () => post(request, 'undo', { and_later: andLater }).then(then),
  });
}

export async function askToUndoStep(request: RequestView): Promise<void> {
  if (request.undo?.from !== 'snapshot') return askToUndo(request);
  return askToRestore(request, false, ({ id }) => (location.hash = requestHref(id)));
}
