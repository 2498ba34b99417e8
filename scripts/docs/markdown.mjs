export const code = (text) => `\`${text}\``;

/** Outside code spans, Markdown would take `<name>` for a tag and `*` for emphasis. */
const escaped = (text) => text.replace(/`[^`]*`|[<*]/g, (found) => (found.length > 1 ? found : `\\${found}`));

/** Help texts and route summaries are written with no capital and no full stop. */
export const sentence = (text = '') =>
  escaped(/^$|[.?]$/.test(text) ? text : `${text.replace(/^(?!ctrl)./, (first) => first.toUpperCase())}.`);

/** Left unpadded, so that a change to one row changes one line. */
export function table(head, rows) {
  if (rows.length === 0) return '';
  const line = (cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return ['<!-- prettier-ignore -->', ...[head, head.map(() => '---'), ...rows].map(line)].join('\n');
}

export const page = (source, blocks) =>
  [`<!-- Generated from ${source} by \`npm run docs\`. Do not edit. -->`, ...blocks]
    .filter(Boolean)
    .join('\n\n');
