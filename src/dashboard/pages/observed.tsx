import { type ReplaySummary, UNJUDGED } from '../../core/replay.js';
import type { Overview } from '../../core/views.js';
import { get } from '../data/api.js';
import { useLoad } from '../data/hooks.js';
import { Await, Empty } from '../parts/states.js';
import { count, Line } from '../parts/text.js';

const WOULD = { allow: 'Would run', pending: 'Would wait for approval', deny: 'Would be denied' };

function Row(row: { rule: string; outcome: string; count: number; examples: string[] }) {
  return (
    <tr>
      <td>
        <Line text={row.rule} />
      </td>
      <td>{row.outcome}</td>
      <td>{row.count}</td>
      <td>
        {row.examples.map((id) => (
          <span key={id}>
            <a href={`#/requests/${id}`}>{id.slice(-6)}</a>{' '}
          </span>
        ))}
      </td>
    </tr>
  );
}

function ServerReport({ server }: { server: string }) {
  const loaded = useLoad(
    server,
    () => get<ReplaySummary>(`v1/observed/${encodeURIComponent(server)}`),
    false,
  );
  return (
    <section>
      <h2>
        <Line text={server} />
      </h2>
      <Await loaded={loaded}>
        {({ total, rules, gaps }) => (
          <>
            <p>
              The present rules would have stopped {rules.reduce((sum, rule) => sum + rule.count, 0)} of the
              last {count(total, 'observed call')}.
            </p>
            {rules.length + gaps.length > 0 && (
              <table class="observed">
                <thead>
                  <tr>
                    <th>Rule</th>
                    <th>Under enforce</th>
                    <th>Calls</th>
                    <th>Examples</th>
                  </tr>
                </thead>
                <tbody>
                  {rules.map((rule) => (
                    <Row key={`${rule.after} ${rule.rule}`} {...rule} outcome={WOULD[rule.after]} />
                  ))}
                  {gaps.map((gap) => (
                    <Row key={gap.why} {...gap} rule={UNJUDGED[gap.why]} outcome="Cannot be judged" />
                  ))}
                </tbody>
              </table>
            )}
          </>
        )}
      </Await>
    </section>
  );
}

export function ObservedPage() {
  const loaded = useLoad('modes', () => get<Overview>('v1/overview?hours=1'), false);
  return (
    <div class="page">
      <header>
        <h1>What enforcing would stop</h1>
      </header>
      <Await loaded={loaded}>
        {({ observing }) =>
          observing.length > 0 ? (
            observing.map((server) => <ServerReport key={server} server={server} />)
          ) : (
            <Empty icon="inbox" title="No server is observed">
              Policy is enforced for every server.
            </Empty>
          )
        }
      </Await>
    </div>
  );
}
