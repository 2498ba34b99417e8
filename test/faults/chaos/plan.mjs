// All that the seed decides: the actions, how people will vote on them, the kills, and the upstream faults.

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

const TOOLS = weighted({ charge: 13, refund: 4, keyed_charge: 1, append: 2 });
const VERDICTS = weighted({ allow: 84, approve: 9, reject: 3, ignore: 1, deny: 3 });
const VICTIMS = {
  alone: weighted({ gateway: 4, temporal: 1, http: 2, stdio: 3 }),
  cluster: weighted({ gateway: 4, temporal: 1, postgres: 1, http: 2, stdio: 2 }),
};

/** What an operator does, with nothing killed. */
const CHANGES = ['observe', 'reload', 'rotate', 'rollback'];
const STORIES = ['late', 'late read', 'revert'];
const ACTIONS_PER_STORY = 20;

export const AGENTS = ['ci-bot', 'other-bot'];
export const PROBED_TOOLS = ['charge', 'refund'];
export const TIMEOUT_MS = 3000;

const eitherWay = (fault) => [fault, { ...fault, commit: false }];
const ANY_TRANSPORT = [
  ...[{ kind: 'bad_json' }, { kind: 'rpc_error' }, { kind: 'is_error' }].flatMap(eitherWay),
  { kind: 'rpc_error', code: -32601, commit: false },
  { before: 100 },
  { after: 100 },
];
const SLOW = [...eitherWay({ kind: 'stall' }), { kind: 'wrong_id' }, { after: TIMEOUT_MS + 500 }];

export const FAULTS = {
  stdio: [...ANY_TRANSPORT, ...ANY_TRANSPORT, ...ANY_TRANSPORT, ...SLOW, { kind: 'exit' }],
  http: [
    ...ANY_TRANSPORT,
    ...SLOW,
    ...['reset', 'cut', 'empty_sse', 'redirect'].flatMap((kind) => eitherWay({ kind })),
    ...[429, 502].flatMap((status) => eitherWay({ kind: 'status', status })),
    ...[401, 404].map((status) => ({ kind: 'status', status, commit: false })),
  ],
};

export function makePlan({ seed, actions, kills, changes, nodes }) {
  const random = seeded(seed);
  const below = (bound) => Math.floor(random() * bound);
  const pick = (list) => list[below(list.length)];

  function action(index) {
    const [tool, verdict, ref] = [pick(TOOLS), pick(VERDICTS), `action-${index}`];
    const rule = { allow: 'allow', deny: 'deny' }[verdict] ?? 'ask';
    const args = { ref, rule, amount: 1 + below(900), charge: ref, text: ref };
    // A refund comes reworded and from either agent, so only its effect key keeps it single.
    const submission = (_, attempt) => ({
      node: below(nodes),
      agent: tool === 'refund' ? pick(AGENTS) : AGENTS[0],
      args: tool === 'refund' ? { ...args, note: `wording ${attempt % 2}` } : args,
    });
    const submissions = Array.from({ length: 3 + below(2) }, submission);
    const key = tool !== 'refund' && below(5) === 0 ? ref : undefined;
    return { ref, server: pick(['http', 'stdio']), tool, verdict, key, submissions };
  }

  // Dealt from a shuffled deck, so that even a short run strikes most kinds of victim.
  let deck = [];
  function kill(index) {
    if (deck.length === 0) deck = [...(nodes > 1 ? VICTIMS.cluster : VICTIMS.alone)];
    const [victim] = deck.splice(below(deck.length), 1);
    return {
      victim,
      node: below(nodes),
      atAction: Math.floor(((index + 0.1 + random() * 0.8) * actions) / kills),
    };
  }

  return {
    actions: Array.from({ length: actions }, (_, index) => action(index)),
    disturbances: [
      ...Array.from({ length: kills }, (_, index) => kill(index)),
      ...Array.from({ length: changes }, (_, index) => ({
        change: CHANGES[index % CHANGES.length],
        atAction: Math.floor(((index + random()) * actions) / (changes + 1)),
      })),
    ].sort((a, b) => a.atAction - b.atAction),
    stories: Array.from({ length: Math.ceil(actions / ACTIONS_PER_STORY) }, (_, index) => ({
      kind: STORIES[index % STORIES.length],
      key: `story-${index}`,
      atAction: index * ACTIONS_PER_STORY,
    })),
  };
}
