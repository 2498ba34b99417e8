import Sequencer from '@jest/test-sequencer';
import { SLOW_FILES } from './slow-files.mjs';

const ORDER = [...SLOW_FILES, '/test/faults/', '/test/e2e/', '/test/integration/', '/'];

const rankOf = ({ path }) => ORDER.findIndex((part) => path.includes(part));

/** Left for last, a slow file would run alone on an idle machine. Jest's own order needs an earlier run to go by. */
export default class SlowFirst extends Sequencer {
  sort(tests) {
    return super.sort(tests).sort((a, b) => rankOf(a) - rankOf(b));
  }
}
