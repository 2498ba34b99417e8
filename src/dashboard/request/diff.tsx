import { structuredPatch } from 'diff';
import { useMemo } from 'preact/hooks';
import type { Diff as Texts } from '../../core/judgement.js';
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

/** A passage's end is not the file's, so a missing line break there is no news. */
const withEnd = (text: string): string => text && `${text}\n`;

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

export function Diff({ before, after, excerpt }: Texts) {
  const rows = useMemo(
    () => (excerpt ? compare(withEnd(before), withEnd(after)) : compare(before, after)),
    [before, after, excerpt],
  );
  const [shown, more] = useFirst(rows, ROWS_FIRST, 'line');
  const total = (kind: Row['kind']) => rows.filter((row) => row.kind === kind).length;
  return (
    <Section title={`Change: ${count(total('added'), 'line')} added, ${total('removed')} removed`}>
      {excerpt && <p class="muted">Only the passages that change. Their place in the file is not known.</p>}
      <div class="diff">
        {shown.map(({ kind, number, text }) => {
          const Tag = kind === 'added' ? 'ins' : kind === 'removed' ? 'del' : 'span';
          return (
            <div class={kind}>
              <i aria-hidden="true">{!excerpt && number}</i>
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
