import { figure, goal, machine } from './report.mjs';

const [WIDTH, LABELS, TO_GOAL, ROW, TOP] = [900, 370, 190, 26, 56];
const LONGEST_BAR = 1.7;

const text = (x, y, words, more = '') =>
  `<text x="${x}" y="${y}" ${more}>${words.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</text>`;

/** One bar a target, scaled so that every goal lies on one line and shorter is always better. */
export function chart(targets) {
  const bottom = TOP + targets.length * ROW;
  const bars = targets.flatMap((each, index) => {
    const y = TOP + index * ROW;
    const share = each.atLeast ? each.atLeast / each.ratio : each.ratio / each.atMost;
    const length = Math.max(2, Math.round(Math.min(share, LONGEST_BAR) * TO_GOAL));
    const verdict = `${figure(each.ratio)}x (goal ${goal(each)})${each.met ? '' : ', missed'}`;
    return [
      text(LABELS - 10, y + 17, each.name, 'text-anchor="end"'),
      `<rect x="${LABELS}" y="${y + 4}" width="${length}" height="18" rx="2" fill="${each.met ? '#2f7d6d' : '#c2571a'}"/>`,
      text(LABELS + Math.max(length, TO_GOAL) + 8, y + 17, verdict),
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 36}" font-family="sans-serif" font-size="12" fill="#222">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    text(16, 26, 'Each measure against its goal: shorter is better', 'font-size="15" font-weight="bold"'),
    ...bars,
    `<path d="M${LABELS + TO_GOAL} ${TOP - 4}V${bottom + 4}" stroke="#222" stroke-dasharray="4 3"/>`,
    text(LABELS + TO_GOAL, TOP - 9, 'goal', 'text-anchor="middle"'),
    text(16, bottom + 24, machine(), 'fill="#666"'),
    '</svg>\n',
  ].join('\n');
}
