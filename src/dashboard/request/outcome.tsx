import { isObject } from '../../core/json.js';
import type { Settler } from '../../core/request.js';
import type { ToolResult } from '../../core/upstream.js';
import type { RequestView } from '../../core/views.js';
import { Section } from '../parts/states.js';
import { count, Line, useFirst } from '../parts/text.js';
import { moment } from '../parts/time.js';
import { Fields, Value } from '../parts/values.js';

const BLOCKS_FIRST = 10;

function describeSettler(settler: Settler): string {
  if (settler.type === 'person') return `Settled by ${settler.name}: ${settler.note}`;
  return settler.type === 'probe'
    ? 'Settled by a probe of the server.'
    : "Settled by the server's late reply.";
}

export function Evidence({ evidence }: { evidence: NonNullable<RequestView['evidence']> }) {
  const { send_by, probes, last_probe, settled_by } = evidence;
  return (
    <Section title={settled_by ? 'Evidence' : 'Evidence so far'}>
      <ul class="entries">
        <li>The call left the gateway no later than {moment(send_by)}, if it left at all.</li>
        <li>
          <span>
            {probes === 0
              ? 'The server has not been probed.'
              : `The server was probed ${count(probes, 'time')}.`}
            {last_probe !== null && <Line text={` Last probe: ${last_probe}`} />}
          </span>
        </li>
        {settled_by && (
          <li>
            <Line text={describeSettler(settled_by)} />
          </li>
        )}
      </ul>
    </Section>
  );
}

export function Result({ result }: { result: ToolResult }) {
  const { content, isError, _meta, ...rest } = result;
  const [blocks, more] = useFirst(Array.isArray(content) ? content : [], BLOCKS_FIRST, 'block');
  return (
    <Section title={isError ? "The server's error" : "The server's answer"}>
      {blocks.length === 0 && <p class="muted">No content.</p>}
      {blocks.map((block) => (
        <Value boxed value={isObject(block) && typeof block.text === 'string' ? block.text : block} />
      ))}
      {more}
      {Object.keys(rest).length > 0 && <Fields fields={rest} />}
    </Section>
  );
}
