// The tools of mock-upstream.mjs. All take further arguments, such as `fault` or `note`.
//
// Reads (readOnlyHint):
//   get {key}                 the value as text; isError if there is none
//   list_keys                 JSON list
//   get_charge {charge}       JSON {charge, balance}: what was charged (else 10000) less refunds
//   list_refunds {charge}     JSON list of {id, charge, amount}
//   list_effects {tool?, where?}   JSON list of the arguments of each effect whose fields equal `where`
//   echo                      JSON {args, meta, headers, env, pid, raw}; env holds MOCK_* only, raw is the request
//   reply {result}            that result; a string "raw:123" in it goes out as the bare number
//   blob {bytes}              that much text
//   ask {method, params}      asks the client in mid-call; JSON {result} or {error}
//   emit {method, params, outside?}   sends a notification, in the call or outside it; fills in progressToken
// Idempotent writes:  put {key, value}    delete {key} (destructive)
// No annotations, so `once`:
//   charge {amount, charge?}  JSON {id, amount}
//   refund {charge, amount}   JSON {id, charge, amount}; the charge "missing" gives isError "No such charge"
//   cancel_refund {id}    move {from, to}    append {text, reply_bytes?}
//   keyed_charge {amount, idempotency_key}   the one tool that removes duplicates, by that key
//   order {item}              has an outputSchema: structuredContent {id, item}
//   ask_then_write {method, params}   like `ask`, with an effect unless the answer is an error or a refusal
import { openSync, readFileSync } from 'node:fs';

const text = (value) => ({ content: [{ type: 'text', text: value }] });
const json = (value) => text(JSON.stringify(value));
export const failure = (message) => ({ ...text(message), isError: true });

const READ = { annotations: { readOnlyHint: true } };
const IDEMPOTENT = { annotations: { readOnlyHint: false, idempotentHint: true, destructiveHint: false } };
const DESTRUCTIVE = { annotations: { readOnlyHint: false, idempotentHint: true, destructiveHint: true } };

const schemaOf = (fields) => ({
  type: 'object',
  properties: Object.fromEntries(
    Object.entries(fields).map(([name, type]) => [name.replace('?', ''), { type }]),
  ),
  required: Object.keys(fields).filter((name) => !name.endsWith('?')),
});

/** Follows the effects file, so that every process sees one world. */
function followEffects(file) {
  const descriptor = openSync(file, 'a+');
  const world = { effects: [], store: new Map(), refunds: new Map() };
  let unread = '';
  return () => {
    const lines = (unread + readFileSync(descriptor, 'utf8')).split('\n');
    unread = lines.pop();
    for (const { tool, args } of lines.map((line) => JSON.parse(line))) {
      const id = `re_${world.effects.push({ tool, args })}`;
      if (tool === 'put') world.store.set(args.key, args.value);
      if (tool === 'move') world.store.set(args.to, world.store.get(args.from));
      if (tool === 'move' || tool === 'delete') world.store.delete(args.from ?? args.key);
      if (tool === 'refund') world.refunds.set(id, { id, charge: args.charge, amount: args.amount });
      if (tool === 'cancel_refund') world.refunds.delete(args.id);
    }
    return world;
  };
}

export function createTools(effectsFile, extraTools) {
  const world = followEffects(effectsFile);
  const tools = new Map();
  const define = (name, fields, extra, run) =>
    tools.set(name, {
      definition: { name, description: `The mock's ${name}`, inputSchema: schemaOf(fields), ...extra },
      run,
    });
  /** `refusal` gives the reason why nothing is done, if there is one. */
  const write = (name, fields, extra, answer, refusal) =>
    define(name, fields, extra, (args, { commit }) => {
      const reason = refusal?.(args);
      if (reason) return failure(reason);
      commit();
      return answer(args, world().effects.length);
    });
  const effectsLike = (tool, where = {}) =>
    world()
      .effects.filter((effect) => !tool || effect.tool === tool)
      .map((effect) => effect.args)
      .filter((args) => Object.entries(where).every(([name, value]) => args[name] === value));
  const refundsOf = (charge) => [...world().refunds.values()].filter((refund) => refund.charge === charge);
  const lacks = (key) => !world().store.has(key) && `No such key: ${key}`;
  const done = () => text('Done');
  const question = { method: 'string', 'params?': 'object' };

  define('get', { key: 'string' }, READ, ({ key }) =>
    lacks(key) ? failure(lacks(key)) : text(world().store.get(key)),
  );
  define('list_keys', {}, READ, () => json([...world().store.keys()]));
  define('get_charge', { charge: 'string' }, READ, ({ charge }) => {
    if (charge === 'missing') return failure('No such charge');
    const charged = effectsLike('charge', { charge })[0]?.amount ?? 10_000;
    return json({ charge, balance: refundsOf(charge).reduce((left, { amount }) => left - amount, charged) });
  });
  define('list_refunds', { charge: 'string' }, READ, ({ charge }) => json(refundsOf(charge)));
  define('list_effects', { 'tool?': 'string', 'where?': 'object' }, READ, ({ tool, where }) =>
    json(effectsLike(tool, where)),
  );
  define('echo', {}, READ, (args, { meta, headers, raw }) => {
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith('MOCK_')));
    return json({ args, meta, headers, env, pid: process.pid, raw });
  });
  define('reply', { result: 'object' }, READ, ({ result }) => result);
  define('blob', { bytes: 'integer' }, READ, ({ bytes }) => text('x'.repeat(bytes)));
  define('ask', question, READ, async ({ method, params }, { ask }) => {
    const { result, error } = await ask(method, params);
    return json({ result, error });
  });
  define('emit', { ...question, 'outside?': 'boolean' }, READ, ({ method, params, outside }, peer) => {
    const token = method === 'notifications/progress' && { progressToken: peer.meta?.progressToken };
    (outside ? peer.broadcast : peer.send)({ method, params: { ...params, ...token } });
    return done();
  });

  write('put', { key: 'string', value: 'string' }, IDEMPOTENT, done);
  write('delete', { key: 'string' }, DESTRUCTIVE, done, ({ key }) => lacks(key));
  write('move', { from: 'string', to: 'string' }, {}, done, ({ from }) => lacks(from));
  write('append', { text: 'string' }, {}, (args) =>
    args.reply_bytes ? text('x'.repeat(args.reply_bytes)) : done(),
  );
  write('charge', { amount: 'number', 'charge?': 'string' }, {}, ({ amount, charge }, count) =>
    json({ id: charge ?? `ch_${count}`, amount }),
  );
  write(
    'refund',
    { charge: 'string', amount: 'number' },
    {},
    ({ charge }) => json(refundsOf(charge).at(-1)),
    ({ charge }) => charge === 'missing' && 'No such charge',
  );
  write(
    'cancel_refund',
    { id: 'string' },
    {},
    done,
    ({ id }) => !world().refunds.has(id) && 'No such refund',
  );
  write(
    'order',
    { item: 'string' },
    { outputSchema: schemaOf({ id: 'string', item: 'string' }) },
    ({ item }, count) => {
      const order = { id: `or_${count}`, item };
      return { ...json(order), structuredContent: order };
    },
  );
  define('keyed_charge', { amount: 'number', 'idempotency_key?': 'string' }, {}, (args, { commit }) => {
    const { idempotency_key } = args;
    if (!idempotency_key || effectsLike('keyed_charge', { idempotency_key }).length === 0) commit();
    return json({ amount: args.amount });
  });
  define('ask_then_write', question, {}, async ({ method, params }, { ask, commit }) => {
    const { result, error } = await ask(method, params);
    if (result && (result.action ?? 'accept') === 'accept') commit();
    return json({ result, error });
  });
  for (let index = 0; index < extraTools; index++) define(`extra_${index}`, {}, READ, done);
  return tools;
}
