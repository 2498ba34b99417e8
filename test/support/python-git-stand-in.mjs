// Stands in for Python's mcp-server-git, over real git. Like that server's older versions, it has no annotations,
// hands its arguments to git unchecked, and commits even when nothing is staged.
import { execFileSync } from 'node:child_process';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const text = z.string();
const TOOLS = {
  git_status: [{}, (git) => `Repository status:\n${git('status')}`],
  git_diff_unstaged: [{}, (git) => `Unstaged changes:\n${git('diff')}`],
  git_diff_staged: [{}, (git) => `Staged changes:\n${git('diff', '--cached')}`],
  git_diff: [{ target: text }, (git, { target }) => `Diff with ${target}:\n${git('diff', target)}`],
  git_branch: [{ branch_type: text }, (git) => git('branch')],
  git_add: [{ files: z.array(text) }, (git, { files }) => git('add', '--force', ...files)],
  git_commit: [{ message: text }, (git, { message }) => git('commit', '--allow-empty', '-m', message)],
  git_create_branch: [{ branch_name: text }, (git, args) => git('branch', args.branch_name)],
  git_checkout: [{ branch_name: text }, (git, args) => git('checkout', args.branch_name)],
};

const server = new McpServer({ name: 'mcp-git', version: '1.0.0' });
for (const [name, [takes, run]] of Object.entries(TOOLS)) {
  server.registerTool(name, { inputSchema: { repo_path: text, ...takes } }, (args) => {
    const git = (...words) => execFileSync('git', words, { cwd: args.repo_path, encoding: 'utf8' }).trimEnd();
    return { content: [{ type: 'text', text: run(git, args) }] };
  });
}
await server.connect(new StdioServerTransport());
