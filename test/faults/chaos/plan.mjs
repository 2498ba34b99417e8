// All that the seed decides: the actions, how people will vote on them, the faults, and the upstreams' own faults.

/** Mulberry32. */
function seeded(seed) {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

const weighted = (weights) => Object.entries(weights).flatMap(([name, weight]) => Array(weight).fill(name));

const VERDICTS = weighted({ allow: 84, approve: 9, reject: 3, ignore: 1, deny: 3 });
/** `app` is run by its caller and `notes` needs OAuth, and the old release knows neither. */
export const OLD_SERVERS = ['http', 'stdio'];
const MIXES = {
  full: {
    tools: weighted({ charge: 13, refund: 4, keyed_charge: 1, append: 2 }),
    servers: weighted({ http: 9, stdio: 9, app: 1, notes: 1 }),
    actionsPerStory: 20,
  },
  light: {
    tools: weighted({ charge: 15, refund: 2, keyed_charge: 1, append: 2 }),
    servers: weighted({ http: 27, stdio: 9, app: 2, notes: 2 }),
    actionsPerStory: 40,
  },
};

/** What the caller of `app` does once it has the claim. */
const CONDUCTS = weighted({ runs: 15, declines: 2, errs: 1, vanishes: 1, 'reports late': 1 });

const ANYWHERE = {
  'kill-gateway': 3,
  'kill-temporal': 1,
  'kill-http': 1,
  'kill-stdio': 2,
  'partition-http': 2,
  'lost-commit': 3,
  'full-disk': 2,
  'freeze-gateway': 2,
  'freeze-temporal': 1,
  'freeze-http': 1,
  'freeze-stdio': 1,
  skew: 2,
};
const WEIGHTS = { ...ANYWHERE, 'kill-postgres': 1, 'partition-postgres': 2, 'partition-temporal': 2 };
export const faultKinds = (nodes) => [...Object.keys(nodes > 1 ? WEIGHTS : ANYWHERE), 'upgrade'];

/** From a hitch to longer than every timeout of the gateway and of a PostgreSQL session. */
const OUTAGES_MS = weighted({ 500: 3, 1000: 4, 2500: 5, 4000: 4, 7000: 3, 17_000: 1 }).map(Number);
/** Past the timeout, but short of `settle`: the promises do not cover a call that arrives later than that. */
const UPSTREAM_OUTAGE_MS_MAX = 4000;
const UPGRADE_AFTER_MAX = 300;

/** What an operator does, with nothing killed. */
const CHANGES = ['observe', 'reload', 'rotate', 'rollback'];
const STORIES = ['late', 'late read', 'revert'];
const ACTIONS_PER_STANDING = 200;

export const AGENTS = ['ci-bot', 'other-bot', 'third-bot', 'fourth-bot'];
export const PROBED_TOOLS = ['charge', 'refund'];
export const TIMEOUT_MS = 3000;
/** Either way, so two nodes differ by at most half of `timing.send_by`. */
export const SKEW_MS_MAX = 500;

const eitherWay = (fault) => [fault, { ...fault, commit: false }];
const ANY_TRANSPORT = [
  ...[{ kind: 'bad_json' }, { kind: 'rpc_error' }, { kind: 'is_error' }].flatMap(eitherWay),
  { kind: 'rpc_error', code: -32601, commit: false },
  { before: 100 },
  { after: 100 },
];
const SLOW = [...eitherWay({ kind: 'stall' }), { kind: 'wrong_id' }, { after: TIMEOUT_MS + 500 }];

export const UPSTREAM_FAULTS = {
  stdio: [...ANY_TRANSPORT, ...ANY_TRANSPORT, ...ANY_TRANSPORT, ...SLOW, { kind: 'exit' }],
  http: [
    ...ANY_TRANSPORT,
    ...SLOW,
    ...['reset', 'cut', 'empty_sse', 'redirect'].flatMap((kind) => eitherWay({ kind })),
    ...[429, 502].flatMap((status) => eitherWay({ kind: 'status', status })),
    ...[401, 404].map((status) => ({ kind: 'status', status, commit: false })),
  ],
};

/** `kinds` are those that `faults` are drawn from. An upgrade is the first of them. */
export function makePlan({ seed, actions, kills, faults, kinds, changes, nodes, light }) {
  const { tools, servers, actionsPerStory } = MIXES[light ? 'light' : 'full'];
  const random = seeded(seed);
  const below = (bound) => Math.floor(random() * bound);
  const pick = (list) => list[below(list.length)];
  const upgrades = faults > 0 && kinds.includes('upgrade');
  const upgradeAt = upgrades ? Math.min(UPGRADE_AFTER_MAX, Math.floor(actions / 5)) : 0;
  /** The place of one of `count` things that are spread over the run, after any upgrade. */
  const spread = (index, count) => upgradeAt + Math.floor((index * (actions - upgradeAt)) / count);

  function action(index) {
    const server = pick(index < upgradeAt ? OLD_SERVERS : servers);
    const tool = OLD_SERVERS.includes(server) ? pick(tools) : 'append';
    const [verdict, ref, owner] = [pick(VERDICTS), `action-${index}`, pick(AGENTS)];
    const rule = { allow: 'allow', deny: 'deny' }[verdict] ?? 'ask';
    const args = { ref, rule, amount: 1 + below(900), charge: ref, text: ref };
    // A refund comes reworded and from either of two agents, so only its effect key keeps it single.
    const submission = (_, attempt) => ({
      node: below(nodes),
      agent: tool === 'refund' ? pick(AGENTS.slice(0, 2)) : owner,
      args: tool === 'refund' ? { ...args, note: `wording ${attempt % 2}` } : args,
    });
    const submissions = Array.from({ length: 3 + below(2) }, submission);
    const key = tool !== 'refund' && below(5) === 0 ? ref : undefined;
    const conduct = server === 'app' ? pick(CONDUCTS) : undefined;
    return { ref, server, tool, verdict, key, conduct, submissions };
  }

  /** Dealt from a shuffled deck, and each kind once before any comes twice, so that a short run has many kinds. */
  function deal(count, from) {
    let deck = [...from];
    return Array.from({ length: from.length > 0 ? count : 0 }, (_, index) => {
      if (deck.length === 0) deck = from.flatMap((kind) => Array(WEIGHTS[kind]).fill(kind));
      const [kind] = deck.splice(below(deck.length), 1);
      return {
        kind,
        node: below(nodes),
        ms: Math.min(pick(OUTAGES_MS), /-(http|stdio)$/.test(kind) ? UPSTREAM_OUTAGE_MS_MAX : Infinity),
        manner: pick(['hold', 'drop', 'delay']),
        skewMs: pick([-1, 1]) * (SKEW_MS_MAX - below(SKEW_MS_MAX / 2)),
        atAction: spread(index + 0.1 + random() * 0.8, count),
      };
    });
  }

  const storiesEvery = (distance, kindOf, name) =>
    Array.from({ length: Math.ceil(actions / distance) }, (_, index) => ({
      kind: kindOf(index),
      key: `${name}-${index}`,
      atAction: spread(index, Math.ceil(actions / distance)),
    }));
  const inOrder = (...lists) => lists.flat().sort((a, b) => a.atAction - b.atAction);

  return {
    upgrades,
    actions: Array.from({ length: actions }, (_, index) => action(index)),
    disturbances: inOrder(
      upgrades ? [{ kind: 'upgrade', atAction: upgradeAt }] : [],
      deal(
        kills,
        faultKinds(nodes).filter((kind) => kind.startsWith('kill-')),
      ),
      deal(
        faults - Number(upgrades),
        kinds.filter((kind) => kind !== 'upgrade'),
      ),
      Array.from({ length: changes }, (_, index) => ({
        change: CHANGES[index % CHANGES.length],
        atAction: spread(index + random(), changes + 1),
      })),
    ),
    stories: inOrder(
      storiesEvery(actionsPerStory, (index) => STORIES[index % STORIES.length], 'story'),
      storiesEvery(ACTIONS_PER_STANDING, () => 'standing', 'batch'),
    ),
  };
}
