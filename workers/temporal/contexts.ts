import { asyncLocalStorage } from '@temporalio/activity';
import type { NativeConnection } from '@temporalio/worker';

/**
 * Calls `start`, and ends the SDK's async contexts as soon as it returns, so whatever needs one must read it before
 * its first `await`. Before Node 24, a context that is left on slows every promise of the process, for good.
 */
export function endingContexts<T>(connection: NativeConnection, start: () => T): T {
  try {
    return start();
  } finally {
    asyncLocalStorage.disable();
    connection.callContextStorage.disable();
  }
}
