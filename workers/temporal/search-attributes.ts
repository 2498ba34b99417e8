import { setTimeout as sleep } from 'node:timers/promises';
import type { NativeConnection } from '@temporalio/worker';
import type { Logger } from 'pino';
import { messageOf } from '../../src/core/result.js';
import { SEARCH_ATTRIBUTES } from '../../src/core/steps.js';

export const ATTRIBUTE_NAMES = Object.values(SEARCH_ATTRIBUTES);

const KEYWORD = 2;
const VISIBLE_MS_MAX = 20_000;

/** Says whether runs may carry the attributes, having added them if they were missing and we may. */
export async function ensureSearchAttributes(
  connection: NativeConnection,
  namespace: string,
  logger: Logger,
): Promise<boolean> {
  // A query is the test, because Temporal Cloud refuses the operator's calls even where the attributes exist.
  const query = ATTRIBUTE_NAMES.map((name) => `${name} = '-'`).join(' and ');
  const usable = () =>
    connection.workflowService.countWorkflowExecutions({ namespace, query }).then(
      () => true,
      () => false,
    );
  if (await usable()) return true;

  let cause = 'the server does not show them yet';
  try {
    const searchAttributes = Object.fromEntries(ATTRIBUTE_NAMES.map((name) => [name, KEYWORD]));
    await connection.operatorService.addSearchAttributes({ namespace, searchAttributes });
    for (const deadline = Date.now() + VISIBLE_MS_MAX; Date.now() < deadline; await sleep(100)) {
      if (await usable()) return true;
    }
  } catch (error) {
    // Another node may have added them in the meantime.
    if (await usable()) return true;
    cause = messageOf(error);
  }
  logger.warn(
    { cause },
    `Runs will not be searchable in the Temporal UI: add the Keyword search attributes ` +
      `${ATTRIBUTE_NAMES.join(', ')} to the namespace ${namespace}, then restart.`,
  );
  return false;
}
