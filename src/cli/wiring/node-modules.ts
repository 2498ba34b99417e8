// The heavy half of a node, apart so that it loads while Temporal starts.
export { createActivities } from '../../../activities/index.js';
export { joinCluster, singleNode } from '../../../workers/placement.js';
export { createRuns } from '../../../workers/runs.js';
export { startSweep } from '../../../workers/sweep.js';
export { startWorker } from '../../../workers/worker.js';
export { isPostgres, openLedger } from '../../ledger/ledger.js';
export { startCheckpointPublisher } from '../../receipts/publisher.js';
export { createCallers } from '../../service/callers.js';
export { compileRules, endReplacedAuthority } from '../../service/rules.js';
export { createClusterUpstreams } from '../../upstream/cluster/upstreams.js';
export { createAccounts } from '../../upstream/oauth/accounts.js';
export { createUpstreams } from '../../upstream/upstreams.js';
export { wakeOnCommit } from '../../../workers/wake.js';
export { repeatedly } from '../../../workers/repeat.js';
export { snapshotsOf } from '../../engine/snapshots.js';
export { createDefinitions } from '../../engine/definitions.js';
export { createSteps } from '../../engine/steps.js';
