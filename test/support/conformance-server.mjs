// A stdio server with the tools, resources and prompts that the official conformance suite calls by name.
// `touch {uri}` announces that a resource and both lists have changed.
import { setTimeout as sleep } from 'node:timers/promises';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import * as types from '@modelcontextprotocol/sdk/types.js';

const PNG =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==';
const text = (value) => ({ type: 'text', text: value });
const image = { type: 'image', data: PNG, mimeType: 'image/png' };
const embedded = (uri) => ({
  type: 'resource',
  resource: { uri, mimeType: 'text/plain', text: 'Embedded text' },
});
const titled = (...names) => names.map((name) => ({ const: name, title: name.toUpperCase() }));
const OPTIONS = ['option1', 'option2', 'option3'];

const server = new Server(
  { name: 'conformance-fixture', version: '1.0.0' },
  {
    capabilities: {
      tools: {},
      prompts: { listChanged: true },
      resources: { subscribe: true, listChanged: true },
      logging: {},
      completions: {},
    },
    instructions: 'Every name here starts with test_.',
  },
);

async function elicit({ sendRequest }, message, properties, required = []) {
  const params = { message, requestedSchema: { type: 'object', properties, required } };
  const answer = await sendRequest({ method: 'elicitation/create', params }, types.ResultSchema);
  return [text(`Elicitation completed: ${JSON.stringify(answer)}`)];
}

async function notifyInSteps({ sendNotification }, method, steps) {
  for (const params of steps) {
    await sendNotification({ method, params });
    await sleep(20);
  }
  return [text('Done')];
}

const TOOLS = {
  test_simple_text: () => [text('Plain text')],
  test_image_content: () => [image],
  test_audio_content: () => [{ type: 'audio', data: btoa('RIFF\0\0\0\0WAVE'), mimeType: 'audio/wav' }],
  test_embedded_resource: () => [embedded('test://embedded-resource')],
  test_multiple_content_types: () => [text('Three kinds'), image, embedded('test://mixed-content-resource')],
  test_error_handling: () => [text('This tool always fails')],
  test_tool_with_logging: (_args, call) =>
    notifyInSteps(
      call,
      'notifications/message',
      ['one', 'two', 'three'].map((data) => ({ level: 'info', data })),
    ),
  test_tool_with_progress: (_args, call) =>
    notifyInSteps(
      call,
      'notifications/progress',
      [0, 50, 100].map((progress) => ({
        progressToken: call._meta?.progressToken ?? 0,
        progress,
        total: 100,
      })),
    ),
  async test_sampling({ prompt }, { sendRequest }) {
    const params = { messages: [{ role: 'user', content: text(prompt) }], maxTokens: 100 };
    const { content } = await sendRequest({ method: 'sampling/createMessage', params }, types.ResultSchema);
    return [text(`LLM response: ${content.text}`)];
  },
  test_elicitation: ({ message }, call) =>
    elicit(call, message, { username: { type: 'string' }, email: { type: 'string' } }, ['username', 'email']),
  test_elicitation_sep1034_defaults: (_args, call) =>
    elicit(call, 'Check these defaults', {
      name: { type: 'string', default: 'John Doe' },
      age: { type: 'integer', default: 30 },
      score: { type: 'number', default: 95.5 },
      status: { type: 'string', enum: ['active', 'inactive', 'pending'], default: 'active' },
      verified: { type: 'boolean', default: true },
    }),
  test_elicitation_sep1330_enums: (_args, call) =>
    elicit(call, 'Pick from each', {
      untitledSingle: { type: 'string', enum: OPTIONS },
      titledSingle: { type: 'string', oneOf: titled('value1', 'value2') },
      legacyEnum: { type: 'string', enum: ['opt1', 'opt2'], enumNames: ['One', 'Two'] },
      untitledMulti: { type: 'array', items: { type: 'string', enum: OPTIONS } },
      titledMulti: { type: 'array', items: { anyOf: titled('value1', 'value2') } },
    }),
  async touch({ uri }) {
    await server.sendResourceUpdated({ uri });
    await server.sendResourceListChanged();
    await server.sendPromptListChanged();
    return [text('Touched')];
  },
};

const PROMPTS = {
  test_simple_prompt: () => [text('A prompt')],
  test_prompt_with_arguments: ({ arg1, arg2 }) => [text(`arg1='${arg1}', arg2='${arg2}'`)],
  test_prompt_with_embedded_resource: ({ resourceUri }) => [embedded(resourceUri), text('See above')],
  test_prompt_with_image: () => [image, text('See above')],
};

const RESOURCES = {
  'test://static-text': { mimeType: 'text/plain', text: 'Static text' },
  'test://static-binary': { mimeType: 'image/png', blob: PNG },
  'test://watched-resource': { mimeType: 'text/plain', text: 'Watched text' },
};

const named = (table) => Object.keys(table).map((name) => ({ name, description: `The fixture's ${name}` }));
const handle = (schema, run) => server.setRequestHandler(schema, ({ params }, call) => run(params, call));

handle(types.ListToolsRequestSchema, () => ({
  tools: named(TOOLS).map((tool) => ({ ...tool, inputSchema: { type: 'object' } })),
}));
handle(types.CallToolRequestSchema, async ({ name, arguments: args = {} }, call) => ({
  content: await TOOLS[name](args, call),
  isError: name === 'test_error_handling',
}));
handle(types.ListPromptsRequestSchema, () => ({ prompts: named(PROMPTS) }));
handle(types.GetPromptRequestSchema, ({ name, arguments: args = {} }) => ({
  messages: PROMPTS[name](args).map((content) => ({ role: 'user', content })),
}));
handle(types.ListResourcesRequestSchema, () => ({
  resources: named(RESOURCES).map((resource) => ({ ...resource, uri: resource.name })),
}));
handle(types.ListResourceTemplatesRequestSchema, () => ({
  resourceTemplates: [{ name: 'data', uriTemplate: 'test://template/{id}/data' }],
}));
handle(types.ReadResourceRequestSchema, ({ uri }) => {
  const id = /^test:\/\/template\/(.+)\/data$/.exec(uri)?.[1];
  const found = id ? { mimeType: 'text/plain', text: `Data for ${id}` } : RESOURCES[uri];
  if (!found) throw new types.McpError(-32002, 'Resource not found');
  return { contents: [{ uri, ...found }] };
});
handle(types.SubscribeRequestSchema, () => ({}));
handle(types.UnsubscribeRequestSchema, () => ({}));
handle(types.CompleteRequestSchema, ({ ref, argument }) => ({
  completion: { values: [`${argument.value} for ${ref.name ?? ref.uri}`] },
}));

await server.connect(new StdioServerTransport());
