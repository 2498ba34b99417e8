import { useState } from 'preact/hooks';
import { consequenceOf, definitionText } from '../../core/definition-text.js';
import type { ToolChangeView, ToolsView } from '../../core/views.js';
import { getItems, send } from '../data/api.js';
import { useLoad } from '../data/hooks.js';
import { ask } from '../parts/question.js';
import { Await, Empty, Problem } from '../parts/states.js';
import { count, Line } from '../parts/text.js';
import { Diff } from '../request/diff.js';

function ServerChanges({ view, onDone }: { view: ToolsView; onDone: () => void }) {
  const { server, definitions, problem, changes } = view;
  const accept = (one?: ToolChangeView) =>
    ask({
      title: one ? 'Accept this tool' : `Accept ${count(changes.length, 'change')}`,
      consequence: 'Agents are given what is shown here, and policy believes it.',
      verb: 'Accept',
      act: () =>
        send('POST', 'v1/tools/accept', {
          server,
          tool: one?.tool ?? undefined,
          hash: (one ?? view).hash,
        }).finally(onDone),
    });
  return (
    <section class="tool-changes">
      <header>
        <h2>
          <Line text={server} /> <small>(definitions: {definitions})</small>
        </h2>
        {changes.length > 0 && (
          <button type="button" class="button" onClick={() => accept()}>
            Accept {count(changes.length, 'change')}
          </button>
        )}
      </header>
      <Problem error={problem === null ? undefined : `This may be out of date. ${problem}`} />
      {changes.map((change) => (
        <article key={`${change.agent} ${change.hash}`}>
          <header>
            <p>
              <strong>
                <Line text={change.tool ?? 'The server'} />
              </strong>
              : {change.change}
              {change.agent !== null && <Line text={`, as ${change.agent} sees it`} />}.{' '}
              {consequenceOf(definitions, change)}
            </p>
            {change.tool !== null && changes.length > 1 && (
              <button type="button" class="button" onClick={() => accept(change)}>
                Accept this tool
              </button>
            )}
          </header>
          <Diff before={definitionText(change.before)} after={definitionText(change.after)} />
        </article>
      ))}
    </section>
  );
}

/** It does not refresh itself, so that a diff never changes under its reader. */
export function ToolsPage() {
  const [looks, setLooks] = useState(0);
  const lookAgain = () => setLooks((before) => before + 1);
  const loaded = useLoad(`tools ${looks}`, () => getItems<ToolsView>('v1/tools'), false);
  return (
    <div class="page">
      <header>
        <h1>Tools</h1>
        <button type="button" class="button" onClick={lookAgain}>
          Check again
        </button>
      </header>
      <Await loaded={loaded}>
        {(views) => {
          const notable = views.filter(({ changes, problem }) => changes.length > 0 || problem !== null);
          return notable.length > 0 ? (
            notable.map((view) => <ServerChanges key={view.server} view={view} onDone={lookAgain} />)
          ) : (
            <Empty icon="inbox" title="No tool has changed">
              Every server lists the tools that were accepted.
            </Empty>
          );
        }}
      </Await>
    </div>
  );
}
