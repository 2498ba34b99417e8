import { type JsonObject, stringifyJson } from '../../core/json.js';
import type { RequestView } from '../../core/views.js';
import { Clipped, Line, useFirst } from './text.js';

const FIELDS_FIRST = 40;

/** A string wears quotes or a box, so that "42" never looks like 42. */
export function Value({ value, boxed }: { value: unknown; boxed?: boolean }) {
  const isText = typeof value === 'string';
  const text = isText ? value : stringifyJson(value, 2);
  const shape = !isText ? 'literal' : boxed || text.includes('\n') || text.length > 200 ? 'boxed' : 'quoted';
  return (
    <div class={`value ${shape}`}>
      <Clipped text={text} />
    </div>
  );
}

/** A long value that is one side of `diff` is folded, since the diff already shows it. */
export function Fields({ fields, diff }: { fields: JsonObject; diff?: RequestView['diff'] }) {
  const [entries, more] = useFirst(Object.entries(fields), FIELDS_FIRST, 'field');
  if (entries.length === 0) return <p class="muted">None.</p>;
  return (
    <>
      <dl class="fields">
        {entries.map(([name, value]) => (
          <div key={name}>
            <dt>
              <Line text={name} />
            </dt>
            <dd>
              {typeof value === 'string' &&
              (value === diff?.after || value === diff?.before) &&
              value.includes('\n') ? (
                <details>
                  <summary>The whole {value === diff.after ? 'new' : 'old'} text</summary>
                  <Value value={value} />
                </details>
              ) : (
                <Value value={value} />
              )}
            </dd>
          </div>
        ))}
      </dl>
      {more}
    </>
  );
}
