import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { shorten, visible, visibleLine } from '../../core/text.js';

const BLOCK_CHARS = 2000;
const BLOCK_LINES = 24;
const GROWTH = 10;

export const count = (amount: number, noun: string): string =>
  `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;

/** The gateway would refuse it too, in words meant for a programmer. */
export function checkLength(what: string, text: string, charsMax: number): void {
  if (text.length > charsMax)
    throw new Error(
      `${what} is ${count(text.length - charsMax, 'character')} too long. Shorten it and try again.`,
    );
}

/** Only what was really hidden is highlighted, so text that imitates the spelling can be told apart. */
function markHidden(text: string, spell: (text: string) => string): ComponentChildren {
  if (spell(text) === text) return text;
  return text
    .split(/([^ -~])/u)
    .map((piece) =>
      spell(piece) === piece ? piece : <mark title="A character that would not show">{spell(piece)}</mark>,
    );
}

/** Text from outside, on one line and with nothing hidden. */
export function Line({ text, charsMax = 2000 }: { text: string; charsMax?: number }) {
  return <bdi>{markHidden(shorten(text, charsMax), visibleLine)}</bdi>;
}

/** The same with its line breaks and tabs, and whole. */
function Verbatim({ text }: { text: string }) {
  return <bdi dir="ltr">{markHidden(text, visible)}</bdi>;
}

function More({ hidden, onClick }: { hidden: string; onClick: () => void }) {
  return (
    <button type="button" class="more" onClick={onClick}>
      {hidden} not shown. <u>Show more</u>
    </button>
  );
}

/** Long text opens in steps, because megabytes at once would freeze the page. */
export function Clipped({ text }: { text: string }) {
  const [scale, setScale] = useState(1);
  const shown = text
    .slice(0, BLOCK_CHARS * scale)
    .split('\n', BLOCK_LINES * scale)
    .join('\n');
  const hidden = text.length - shown.length;
  return (
    <>
      <Verbatim text={shown} />
      {hidden > 0 && <More hidden={count(hidden, 'character')} onClick={() => setScale(scale * GROWTH)} />}
    </>
  );
}

/** The first of many items, and the button that says how many are left. */
export function useFirst<T>(items: T[], first: number, noun: string): [T[], ComponentChildren] {
  const [limit, setLimit] = useState(first);
  const hidden = items.length - limit;
  const more = hidden > 0 && <More hidden={count(hidden, noun)} onClick={() => setLimit(limit * GROWTH)} />;
  return [items.slice(0, limit), more];
}
