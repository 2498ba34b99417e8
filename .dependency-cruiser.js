// From the top down. A part imports only what lies below it.
const LAYERS = [
  'src/cli',
  'src/hook',
  'src/sdk',
  'src/dashboard',
  'src/gateway',
  'src/service',
  'src/identity',
  'workers',
  'activities',
  'workflows',
  'src/engine',
  'src/workspace',
  'src/notify',
  'src/upstream',
  'src/ledger',
  'src/receipts',
  'src/policy',
  'src/config',
  'src/expr',
  'src/net',
  'src/load',
  'src/core',
];

const within = (layers) => layers.map((layer) => `^${layer}/`);
const forbid = (name, from, to) => ({ name, severity: 'error', from, to });

export default {
  forbidden: [
    forbid('no-cycles', {}, { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } }),
    forbid(
      'the service needs no Temporal adapter',
      { path: '^src/service/' },
      { path: '^(activities|workers)/' },
    ),
    forbid('no-test-code', {}, { path: '^(test|scripts)/' }),
    forbid(
      'installed code needs no development dependency',
      { pathNot: within(['src/dashboard']) },
      { dependencyTypes: ['npm-dev', 'npm-no-pkg'], dependencyTypesNot: ['type-only', 'npm-peer'] },
    ),
    ...LAYERS.slice(1).map((layer, index) =>
      forbid(
        `${layer} imports downward`,
        { path: within([layer]) },
        { path: within(LAYERS.slice(0, index + 1)) },
      ),
    ),
    ...['src/sdk', 'src/dashboard', 'workflows'].map((layer) =>
      forbid(
        `${layer} imports src/core alone`,
        { path: within([layer]) },
        { path: within(LAYERS), pathNot: within([layer, 'src/core']) },
      ),
    ),
    forbid(
      'pure parts do no input or output',
      { path: within(['src/core', 'src/expr', 'src/policy', 'workflows']) },
      { dependencyTypes: ['core'], path: '^(node:)?(fs|net|https?|child_process)(/|$)' },
    ),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['import', 'node', 'types', 'default'],
    },
  },
};
