import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { CLI } from './processes.mjs';

/** Runs a program with only this environment, and gives `{code, stdout, stderr}`. */
export const runWith = ({ cwd, env, input = '' }, program, ...args) =>
  new Promise((resolve) => {
    const child = execFile(program, args, { cwd, env }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
    child.stdin.on('error', () => {}).end(input);
  });

/** Plays Claude Code's part towards the hook, in a workspace from `makeWorkspace`. */
export function hookCaller({ repo, env }, flags = [], session = randomUUID()) {
  const send = (event, more = []) =>
    runWith(
      { cwd: repo, env, input: JSON.stringify({ session_id: session, cwd: repo, ...event }) },
      process.execPath,
      ...[CLI, 'hook', 'claude', ...flags, ...more],
    );
  async function before(tool_name, tool_input, more) {
    const call = { tool_name, tool_input, tool_use_id: randomUUID() };
    const answer = await send({ ...call, hook_event_name: 'PreToolUse' }, more);
    return { ...answer, after: (name = 'PostToolUse') => send({ ...call, hook_event_name: name }) };
  }
  return { session, send, before, shell: (command, more) => before('Bash', { command }, more) };
}
