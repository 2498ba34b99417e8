import Sequencer from '@jest/test-sequencer';

/** Left for last, one of these would run alone on an idle machine. Jest's own order needs an earlier run to go by. */
const SLOWEST = [
  'chaos',
  'crashes',
  'cluster',
  'dashboard',
  'start-and-stop',
  'budgets',
  'replies',
  'outages',
];

const rankOf = ({ path }) => {
  const slow = SLOWEST.findIndex((name) => path.endsWith(`/${name}.test.ts`));
  return slow >= 0 ? slow : SLOWEST.length + Number(path.includes('/unit/'));
};

export default class SlowFirst extends Sequencer {
  sort(tests) {
    return super.sort(tests).sort((a, b) => rankOf(a) - rankOf(b));
  }
}
