// A stdio MCP server that offers tasks, and says whatever a call's arguments tell it to.
//   say {lines}            writes each line, with $ID replaced by the call's id
//   job {delay?, outcome}  runs only as a task, announced after `delay` ms; `outcome` answers tasks/result
//   started                how many tasks have started
import { createInterface } from 'node:readline';

const outcomes = [];
const tools = [{ name: 'say' }, { name: 'started' }, { name: 'job', execution: { taskSupport: 'required' } }];
const capabilities = { tools: {}, tasks: { requests: { tools: { call: {} } } } };

createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params = {} } = JSON.parse(line);
  const { name, arguments: args } = params;
  const answer = (outcome) => console.log(JSON.stringify({ jsonrpc: '2.0', id, ...outcome }));
  if (method === 'initialize') answer({ result: { protocolVersion: '2025-11-25', capabilities } });
  else if (method === 'tools/list')
    answer({ result: { tools: tools.map((tool) => ({ ...tool, inputSchema: { type: 'object' } })) } });
  else if (method === 'tasks/result') answer(outcomes[params.taskId]);
  else if (name === 'say') for (const text of args.lines) console.log(text.replace('$ID', id));
  else if (name === 'started') answer({ result: { started: outcomes.length } });
  else if (name === 'job' && !params.task) answer({ error: { code: -32601, message: 'Only as a task' } });
  else if (name === 'job') {
    const task = { taskId: String(outcomes.push(args.outcome) - 1), status: 'working' };
    setTimeout(() => answer({ result: { task } }), args.delay);
  }
});
