import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { ROOT, runCli, tempFolder } from '../support/gateway.js';

const cwd = tempFolder();
afterAll(() => rmSync(cwd, { recursive: true }));

test('validate-config prints OK and makes the ledger, or gives file, line and exit 2', async () => {
  writeFileSync(join(cwd, 'policy.yaml'), 'policies: [{ id: a, match: {}, effect: allow, note: x }]');
  const good = await runCli(['validate-config', '--policy', 'policy.yaml', '--db', 'ctrl.db'], { cwd });
  expect(good).toMatchObject({
    code: 0,
    stdout: 'OK\n',
    stderr: expect.stringContaining('unknown key "note"'),
  });
  expect(existsSync(join(cwd, 'ctrl.db'))).toBe(true);
  const bad = await runCli(['validate-config', '--config', 'policy.yaml'], { cwd });
  expect(bad).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('policy.yaml:1: ') });
});

test("doctor, after init, lists a real server's tools and names the server that will not start", async () => {
  const server = join(ROOT, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');
  const mcpServers = { files: { command: 'node', args: [server, '.'] }, gone: { command: 'no-such-server' } };
  writeFileSync(join(cwd, '.mcp.json'), JSON.stringify({ mcpServers }));
  await runCli(['init', '--from', '.mcp.json'], { cwd, env: { XDG_STATE_HOME: join(cwd, 'home') } });
  const { code, stdout } = await runCli(['doctor', '--json'], { cwd });
  const { checks, servers } = JSON.parse(stdout);
  expect(code).toBe(1);
  expect(checks.filter(({ ok }) => ok).map(({ name }) => name)).toEqual(['config', 'ledger', 'temporal']);
  expect(servers[1]).toMatchObject({ ok: false, detail: expect.stringContaining('no-such-server') });
  expect(Object.fromEntries(servers[0].tools.map((tool) => [tool.name, tool]))).toMatchObject({
    read_text_file: { kind: 'read', decision: 'allow' },
    write_file: { kind: 'idempotent', decision: 'depends', decisions: ['allow', 'pending'] },
  });
});

test('doctor says when a pack meets a version or a tool that it does not know', async () => {
  const args = [join(ROOT, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js'), '.'];
  const tools = [
    {
      match: { tool: ['read_*', 'list_*', 'get_*', 'search_*', '*_directory', 'directory_*'] },
      kind: 'read',
    },
    { match: { tool: ['write_file', 'edit_file'], if: 'args.path' }, kind: 'once' },
    { match: { if: 'args.force' }, kind: 'once' },
  ];
  writeFileSync(join(cwd, 'old.yaml'), JSON.stringify({ name: 'old', versions: ['0.1.*'], tools }));
  const servers = [
    { name: 'known', command: 'node', args },
    { name: 'newer', command: 'node', args, pack: './old.yaml' },
  ];
  writeFileSync(join(cwd, 'packs.yaml'), JSON.stringify({ servers }));
  const { code, stdout } = await runCli(['doctor', '--config', 'packs.yaml'], { cwd });
  expect(code).toBe(0);
  expect(stdout.split('\n').filter((line) => line.includes('The pack '))).toEqual([
    expect.stringMatching(/old\.yaml was written for version 0\.1\.\* .* it is 0\.2\.0/),
    expect.stringContaining('old.yaml does not know move_file. '),
  ]);
});
