// A stand-in for Slack, written from its published docs: the Web API methods that Countersign calls, with Block Kit's
// limits and rate limiting, Socket Mode, and signed interactions. It listens on loopback only.
import { createHmac, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { WebSocketServer } from 'ws';
import { z } from 'zod';

const CHANNEL = 'C0APPROVALS';
const SECRETS = {
  bot_token: 'xoxb-stand-in',
  app_token: 'xapp-stand-in',
  signing_secret: 'stand-in-signing-secret',
};

const plain = (max) =>
  z.strictObject({
    type: z.literal('plain_text'),
    text: z.string().min(1).max(max),
    emoji: z.boolean().optional(),
  });
const anyText = (max) =>
  plain(max).or(
    z.strictObject({
      type: z.literal('mrkdwn'),
      text: z.string().min(1).max(max),
      verbatim: z.boolean().optional(),
    }),
  );
const button = z.strictObject({
  type: z.literal('button'),
  action_id: z.string().max(255),
  text: plain(75),
  value: z.string().max(2000),
  style: z.enum(['primary', 'danger']).optional(),
  confirm: z
    .strictObject({ title: plain(100), text: plain(300), confirm: plain(30), deny: plain(30) })
    .optional(),
});
const blocksSchema = z
  .array(
    z.union([
      z.strictObject({ type: z.literal('header'), text: plain(150) }),
      z.strictObject({ type: z.literal('section'), text: anyText(3000), expand: z.boolean().optional() }),
      z.strictObject({ type: z.literal('section'), fields: z.array(anyText(2000)).min(1).max(10) }),
      z.strictObject({ type: z.literal('context'), elements: z.array(anyText(3000)).min(1).max(10) }),
      z.strictObject({ type: z.literal('actions'), elements: z.array(button).min(1).max(25) }),
    ]),
  )
  .max(50);

const modalSchema = z.strictObject({
  type: z.literal('modal'),
  callback_id: z.string().max(255),
  private_metadata: z.string().max(3000),
  title: plain(24),
  submit: plain(24),
  close: plain(24),
  blocks: z.array(
    z.strictObject({
      type: z.literal('input'),
      block_id: z.string().max(255),
      optional: z.boolean(),
      label: plain(2000),
      hint: plain(2000),
      element: z.strictObject({
        type: z.literal('plain_text_input'),
        action_id: z.string().max(255),
        multiline: z.boolean(),
        max_length: z.int().min(1).max(3000),
      }),
    }),
  ),
});

/** The `view_submission` payload for a form with one field. Slack sends null for one that is left empty. */
export const submitForm = ({ callback_id, private_metadata, blocks: [field] }, value, user) => ({
  type: 'view_submission',
  user: { id: user },
  view: {
    callback_id,
    private_metadata,
    state: {
      values: { [field.block_id]: { [field.element.action_id]: { type: 'plain_text_input', value } } },
    },
  },
});

export const buttonsOf = (message) =>
  message.blocks.find((block) => block.type === 'actions')?.elements ?? [];

/** Every text object in a message. */
export const textsOf = (message) =>
  message.blocks.flatMap(
    (block) => block.fields ?? (block.type === 'context' ? block.elements : (block.text ?? [])),
  );

export const wordsOf = (message) =>
  textsOf(message)
    .map((each) => each.text)
    .join('\n');

/** The `block_actions` payload that Slack sends when `user` presses a button. */
export const clickOn = (message, actionId, user) => ({
  type: 'block_actions',
  user: { id: user },
  channel: { id: message.channel },
  trigger_id: randomUUID(),
  container: { type: 'message', message_ts: message.ts, channel_id: message.channel },
  actions: buttonsOf(message).filter((each) => each.action_id === actionId),
});

export function postSigned(
  gatewayUrl,
  payload,
  { secret = SECRETS.signing_secret, ageSeconds = 0, alter = (body) => body } = {},
) {
  const body = new URLSearchParams({ payload: JSON.stringify(payload) }).toString();
  const timestamp = String(Math.floor(Date.now() / 1000) - ageSeconds);
  const signature = createHmac('sha256', secret).update(`v0:${timestamp}:${body}`).digest('hex');
  return fetch(`${gatewayUrl}/slack/events`, {
    method: 'POST',
    body: alter(body),
    headers: {
      'content-type': 'application/x-www-form-urlencoded',
      'x-slack-request-timestamp': timestamp,
      'x-slack-signature': `v0=${signature}`,
    },
  });
}

export async function startSlack({ host = '127.0.0.1', otherChannels = [] } = {}) {
  const messages = [];
  const ephemerals = [];
  const forms = [];
  const calls = [];
  const acks = new Map();
  /** By method, or `*`: an HTTP status, `{retryAfter}` or one of Slack's error names. */
  const trouble = new Map();
  let posted = 0;

  const methods = {
    'apps.connections.open': () => ({ url: `ws://${address}/link/?ticket=${randomUUID()}` }),
    'chat.postEphemeral': (args) => (ephemerals.push(args), { message_ts: '1.000001' }),
    'views.open'({ trigger_id, view }) {
      const form = modalSchema.safeParse(JSON.parse(view)).data;
      if (!form || !trigger_id) return { error: 'invalid_arguments' };
      forms.push(form);
      return { view: form };
    },
    'chat.postMessage'(args) {
      const ts = `1700000000.${String(++posted).padStart(6, '0')}`;
      messages.push({ ...args, ts });
      return { channel: args.channel, ts };
    },
    'chat.update'(args) {
      const at = messages.findIndex(({ ts }) => ts === args.ts);
      if (at < 0) return { error: 'message_not_found' };
      messages[at] = args;
      return { channel: args.channel, ts: args.ts };
    },
  };

  function answer(method, args, authorization) {
    const isChat = method.startsWith('chat.');
    if (!methods[method]) return { error: 'unknown_method' };
    if (authorization !== `Bearer ${method.startsWith('apps.') ? SECRETS.app_token : SECRETS.bot_token}`)
      return { error: 'invalid_auth' };
    if (isChat && ![CHANNEL, ...otherChannels].includes(args.channel)) return { error: 'channel_not_found' };
    if (args.text?.length > 4000) return { error: 'msg_too_long' };
    if (args.blocks && !blocksSchema.safeParse(args.blocks).success) return { error: 'invalid_blocks' };
    return methods[method](args);
  }

  const server = createServer(async (req, res) => {
    const method = req.url.replace('/api/', '');
    const args = Object.fromEntries(new URLSearchParams(await text(req)));
    if (args.blocks) args.blocks = JSON.parse(args.blocks);
    calls.push({ method, args, at: Date.now() });
    const fault = trouble.get(method) ?? trouble.get('*');
    if (typeof fault === 'number') return res.writeHead(fault).end('Slack is having trouble');
    if (fault?.retryAfter) res.writeHead(429, { 'retry-after': fault.retryAfter });
    const result = fault
      ? { error: fault.retryAfter ? 'ratelimited' : fault }
      : answer(method, args, req.headers.authorization);
    res.end(JSON.stringify({ ok: !result.error, ...result }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const address = `${host}:${server.address().port}`;

  const sockets = new WebSocketServer({ server }).on('connection', (socket) => {
    socket.on('message', (data) => acks.get(JSON.parse(data).envelope_id)?.());
    socket.send(JSON.stringify({ type: 'hello', num_connections: sockets.clients.size }));
  });
  const dropSockets = () => sockets.clients.forEach((socket) => socket.terminate());

  return {
    /** The config's `slack` section. */
    config: { ...SECRETS, channel: CHANNEL, api_url: `http://${address}/api/` },
    messages,
    ephemerals,
    forms,
    calls,
    trouble,
    sockets: () => [...sockets.clients],
    dropSockets,
    cardOf: (id) => messages.find((message) => wordsOf(message).includes(`Request ${id}`)),
    /** Sends an interaction over Socket Mode, and waits for its acknowledgement. */
    interact: (payload) =>
      new Promise((resolve) => {
        const envelope = {
          envelope_id: randomUUID(),
          type: 'interactive',
          payload,
          accepts_response_payload: false,
        };
        acks.set(envelope.envelope_id, resolve);
        [...sockets.clients].at(-1).send(JSON.stringify(envelope));
      }),
    async stop() {
      dropSockets();
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}
