import { structuredPatch } from 'diff';
import { useMemo } from 'preact/hooks';
import { Section } from '../parts/states.js';
import { Clipped, count, useFirst } from '../parts/text.js';

const ROWS_FIRST = 60;
const COMPARE_MS_MAX = 500;
const KINDS: Record<string, Row['kind']> = { '+': 'added', '-': 'removed', ' ': 'same' };

interface Row {
  kind: 'added' | 'removed' | 'same' | 'note';
  number?: number;
  text: string;
}

const linesOf = (text: string): string[] => (text === '' ? [] : text.replace(/\n$/, '').split('\n'));

function compare(before: string, after: string): Row[] {
  const patch = structuredPatch('', '', before, after, '', '', { context: 3, timeout: COMPARE_MS_MAX });
  if (!patch)
    return [
      { kind: 'note', text: 'Too different to compare line by line: all the old text, then all the new' },
      ...linesOf(before).map((text, index): Row => ({ kind: 'removed', number: index + 1, text })),
      ...linesOf(after).map((text, index): Row => ({ kind: 'added', number: index + 1, text })),
    ];

  const rows: Row[] = [];
  let oldLine = 1;
  function skipTo(line: number): void {
    if (line > oldLine) rows.push({ kind: 'note', text: count(line - oldLine, 'unchanged line') });
  }
  for (const hunk of patch.hunks) {
    skipTo(hunk.oldStart);
    oldLine = hunk.oldStart;
    let newLine = hunk.newStart;
    for (const line of hunk.lines) {
      const kind = KINDS[line.charAt(0)] ?? 'note';
      const number = kind === 'note' ? undefined : kind === 'removed' ? oldLine : newLine;
      rows.push({ kind, number, text: line.slice(1) });
      if (kind === 'same' || kind === 'removed') oldLine++;
      if (kind === 'same' || kind === 'added') newLine++;
    }
  }
  skipTo(linesOf(before).length + 1);
  return rows;
}

export function Diff({ before, after }: { before: string; after: string }) {
  const rows = useMemo(() => compare(before, after), [before, after]);
  const [shown, more] = useFirst(rows, ROWS_FIRST, 'line');
  const total = (kind: Row['kind']) => rows.filter((row) => row.kind === kind).length;
  return (
    <Section title={`Change: ${count(total('added'), 'line')} added, ${total('removed')} removed`}>
      <div class="diff">
        {shown.map(({ kind, number, text }) => {
          const Tag = kind === 'added' ? 'ins' : kind === 'removed' ? 'del' : 'span';
          return (
            <div class={kind}>
              <i aria-hidden="true">{number}</i>
              <Tag>
                <Clipped text={text} />
              </Tag>
            </div>
          );
        })}
      </div>
      {more}
    </Section>
  );
}
