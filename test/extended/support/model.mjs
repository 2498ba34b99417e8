// A scripted stand-in for the model, in the three clients' own wire formats. It makes one tool call a turn.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const events = (list) =>
  list.map((data) => `${data.type ? `event: ${data.type}\n` : ''}data: ${JSON.stringify(data)}\n\n`).join('');

const FORMATS = {
  '/v1/messages': {
    results: ({ messages }) =>
      messages
        .flatMap(({ content }) => (Array.isArray(content) ? content : []))
        .filter(({ type }) => type === 'tool_result'),
    answer(call, id) {
      const usage = { input_tokens: 1, output_tokens: 1 };
      const [block, delta] = call
        ? [
            { type: 'tool_use', id: `toolu_${id}`, name: call.name, input: {} },
            { type: 'input_json_delta', partial_json: JSON.stringify(call.args) },
          ]
        : [
            { type: 'text', text: '' },
            { type: 'text_delta', text: 'Done.' },
          ];
      return [
        {
          type: 'message_start',
          message: {
            id: `msg_${id}`,
            type: 'message',
            role: 'assistant',
            model: 'stand-in',
            content: [],
            usage,
          },
        },
        { type: 'content_block_start', index: 0, content_block: block },
        { type: 'content_block_delta', index: 0, delta },
        { type: 'content_block_stop', index: 0 },
        { type: 'message_delta', delta: { stop_reason: call ? 'tool_use' : 'end_turn' }, usage },
        { type: 'message_stop' },
      ];
    },
  },
  '/v1/responses': {
    results: ({ input }) => input.filter(({ type }) => type?.endsWith('_call_output')),
    answer(call, id) {
      const { args, ...named } = call ?? {};
      const item = !call
        ? { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Done.' }] }
        : typeof args === 'string'
          ? { type: 'custom_tool_call', call_id: `call_${id}`, ...named, input: args }
          : { type: 'function_call', call_id: `call_${id}`, ...named, arguments: JSON.stringify(args) };
      return [
        { type: 'response.created', response: { id: `resp_${id}` } },
        { type: 'response.output_item.done', item },
        { type: 'response.completed', response: { id: `resp_${id}` } },
      ];
    },
  },
  ':streamGenerateContent': {
    results: ({ contents }) => contents.flatMap(({ parts }) => parts).filter((part) => part.functionResponse),
    answer: (call) => [
      {
        candidates: [
          {
            content: { role: 'model', parts: [call ? { functionCall: call } : { text: 'Done.' }] },
            finishReason: 'STOP',
          },
        ],
      },
    ],
  },
};

/** `script` is an async generator: it yields `{name, args}`, and is given the tool's result as the model sees it. */
export async function startModel(script) {
  const model = { tools: [], failure: undefined };
  let turn = 0;
  const server = createServer(async (request, response) => {
    const format = Object.entries(FORMATS).find(([end]) => request.url.split('?')[0].endsWith(end))?.[1];
    if (!format || request.method !== 'POST') return response.writeHead(404).end('{}');
    const body = await json(request);
    let call;
    // A request with no tools is a client's own side question, such as for a title.
    if (body.tools?.length) {
      model.tools = body.tools;
      const step = await script.next(JSON.stringify(format.results(body).at(-1))).catch((error) => {
        model.failure = error;
      });
      call = step?.value;
    }
    response.writeHead(200, { 'Content-Type': 'text/event-stream' }).end(events(format.answer(call, ++turn)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => (server.closeAllConnections(), server.close());
  return Object.assign(model, { url: `http://127.0.0.1:${server.address().port}`, close });
}
