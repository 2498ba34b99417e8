// A command that reaches outside is only ever shown to the hook here, and never run.
import { execSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { DEFAULT_LIMITS, openSnapshots } from '../../src/workspace/snapshots/index.js';
import { CLI, isAlive, startGateway, tempFolder, until } from '../support/gateway.js';
import { hookCaller, runWith } from '../support/hook-rig.mjs';
import { makeWorkspace } from '../support/shell/workspace-fixture.mjs';

const folder = tempFolder();
const workspace = makeWorkspace(folder);
const { repo, home, env, git, write } = workspace;
const snapshots = openSnapshots(DEFAULT_LIMITS, { folder: join(home, '.local/state/countersign/snapshots') });
afterAll(() => rmSync(folder, { recursive: true, force: true }));

describe('the hook', () => {
  let gateway;
  const server = (name, more) => ({ name, transport: 'client', reads: 'direct', pack: 'workspace', ...more });
  beforeAll(async () => {
    gateway = await startGateway({
      servers: [server('workspace', { pack: undefined }), server('hasty', { timeout: '200ms' })],
      approvals: { hold: '1m', max_prompts: { count: 1000, per: '1m' } },
      timing: { sweep: '300ms' },
      tools: [
        {
          match: { tool: 'shell' },
          refuse: [{ if: "any(c.program == 'yes' for c in context.commands or [])", reason: 'Too loud' }],
        },
      ],
    });
  });
  afterAll(() => gateway.stop());

  const caller = (...flags) => hookCaller(workspace, ['--state', gateway.state, ...flags]);
  const requestsOf = async ({ session }) =>
    (await gateway.approver().get(`/v1/actions?session=${session}`)).body.items;
  const pendingOf = (agent, other?) =>
    until(async () =>
      (await requestsOf(agent)).find(({ status, id }) => status === 'pending' && id !== other),
    );
  /** Too short a time to wait for a person in. */
  const HURRIED = ['--timeout', '15'];

  test('a read runs with no snapshot, and the hook leaves the permission to the client', async () => {
    const agent = caller();
    const call = await agent.shell('git status');
    expect(call).toMatchObject({ code: 0, stdout: '' });
    await call.after();
    const [request] = await requestsOf(agent);
    expect(request).toMatchObject({
      status: 'succeeded',
      kind: 'read',
      args: { command: 'git status', cwd: repo },
      context: { reach: 'read', snapshot: false, commands: [{ program: 'git', args: ['status'] }] },
    });
    expect((await agent.shell('nice yes')).stderr).toMatch(/denied.*Too loud/);
  });

  test('a command that destroys work runs, also when it then fails, and its snapshot brings the work back', async () => {
    const [agent, before] = [caller(), workspace.state()];
    const command = 'git reset -q --hard && git clean -qfdx && git stash clear';
    const call = await agent.shell(command);
    expect(call.code).toBe(0);
    execSync(command, { cwd: repo, env });
    const { stdout } = await call.after('PostToolUseFailure');
    const [{ id, status }] = await requestsOf(agent);
    expect([status, stdout.includes(`countersign undo ${id}`)]).toEqual(['succeeded', true]);
    expect(workspace.state()).not.toEqual(before);
    await snapshots.undo({ request: id }, 'undo');
    expect(workspace.state()).toEqual(before);
  });

  test('it waits for a person, who sees the commits and no token, and a new commit asks again', async () => {
    const agent = caller();
    const answer = agent.shell('GH_TOKEN=hunter2x git push origin spike');
    const first = await pendingOf(agent);
    expect(first.summary).toBe('GH_TOKEN=[redacted] git push origin spike');
    expect(first.reason).toMatch(/`git push` acts outside.*origin\.git: \w+ Try something/);
    expect(JSON.stringify(first)).not.toContain('hunter2x');
    git(
      'update-ref',
      'refs/heads/spike',
      git('commit-tree', '-p', 'spike', '-m', 'Unseen', 'spike^{tree}').trim(),
    );
    await gateway.approver().approve(first.id);
    const second = await pendingOf(agent, first.id);
    expect(second.reason).toContain('Unseen');
    await gateway.approver().reject(second.id, { comment: 'Not that one' });
    expect(await answer).toMatchObject({ code: 2, stderr: expect.stringMatching(/rejected.*Not that one/s) });
  });

  test('when its time is up it blocks, and the same command collects the approval once', async () => {
    const agent = caller();
    const blocked = await agent.shell('npm publish', HURRIED);
    const { id } = await pendingOf(agent);
    expect(blocked).toMatchObject({ code: 2, stderr: expect.stringContaining('same command again') });
    await gateway.approver().approve(id);
    const collected = await agent.shell('npm publish');
    expect(collected.code).toBe(0);
    await collected.after();
    expect((await agent.shell('npm publish', HURRIED)).code).toBe(2);
  });

  test('an undo does not claim to have taken back what an approved command did elsewhere', async () => {
    const agent = caller();
    write({ '../other/old.csv': 'old' });
    const answer = agent.shell('rm ../other/old.csv');
    const { id } = await pendingOf(agent);
    await gateway.approver().approve(id);
    const call = await answer;
    rmSync(join(folder, 'other/old.csv'));
    await call.after();
    expect(
      await runWith({ cwd: repo, env }, process.execPath, CLI, 'undo', id, '--state', gateway.state),
    ).toMatchObject({ code: 1, stdout: expect.stringMatching(/^Nothing of .*Beyond the snapshot/s) });
  });

  test("file tools ask beyond the workspace, for the gate's own files, and in the home folder", async () => {
    const agent = caller(...HURRIED);
    const writing = (path) => agent.before('Write', { file_path: path, content: 'x' });
    const answers = await Promise.all([
      writing('new/file.txt'),
      agent.before('Grep', { pattern: 'x', path: repo }),
      agent.before('Read', { file_path: '/etc/hosts' }),
      writing('linked/data.csv'),
      writing('.claude/settings.local.json'),
      writing(gateway.configFile),
      agent.before('Read', { file_path: join(gateway.state, 'admin.token') }),
      agent.before('Grep', { pattern: 'csa_', path: gateway.folder }),
      hookCaller({ repo: home, env }, ['--state', gateway.state, ...HURRIED]).shell('rm -r Documents'),
    ]);
    expect(answers.map(({ code, stderr }) => [code, stderr.includes('waiting')])).toEqual([
      ...Array(3).fill([0, false]),
      ...Array(6).fill([2, true]),
    ]);
  });

  test("a tool of the gateway's is not judged twice, and another server's is judged", async () => {
    const servers = {
      pay: { url: `${gateway.url}/mcp/pay` },
      countersign: { url: 'http://127.0.0.1:1/mcp' },
    };
    write({ '.mcp.json': JSON.stringify({ mcpServers: servers }) });
    const agent = caller(...HURRIED);
    expect([(await agent.before('mcp__pay__refund', {})).code, await requestsOf(agent)]).toEqual([0, []]);
    expect((await agent.before('mcp__countersign__refund', {})).code).toBe(2);
  });

  test('identical calls at once both run, and one that the client then refuses is left for nobody to settle', async () => {
    const agent = caller('--server', 'hasty');
    const calls = await Promise.all([agent.shell('touch a'), agent.shell('touch a')]);
    expect(calls.map(({ code }) => code)).toEqual([0, 0]);
    await agent.send({ hook_event_name: 'Stop' });
    const ids = (await requestsOf(agent)).map(({ id }) => id);
    expect(ids.map((id) => snapshots.changesOf(id).added)).toEqual([[], []]);
    for (const id of ids) await gateway.waitForStatus(id, 'ambiguous');
    expect((await gateway.approver().get('/v1/actions?unknown=true')).body.items).toEqual([]);
  });

  test('a call with no context asks, and a pause blocks writes', async () => {
    const bare = await gateway.agent().submit('workspace', 'shell', { command: 'ls' }, { wait: 0 });
    await gateway.waitForStatus(bare.body.id, 'pending');
    await gateway.approver().post('/v1/pause');
    expect((await caller().shell('touch b')).stderr).toContain('paused');
    await gateway.approver().post('/v1/resume');
  });

  test('whatever goes wrong before a tool blocks it', async () => {
    const raw = (input, ...flags) =>
      runWith({ cwd: repo, env, input }, process.execPath, CLI, 'hook', 'claude', ...flags);
    const answers = await Promise.all([
      raw(''),
      raw('[]'),
      raw('{}', '--nonsense'),
      raw('{"hook_event_name": "BeforeTool"}'),
      caller().before('Bash', { command: 7 }),
      caller('--server', 'missing').shell('ls'),
    ]);
    expect(answers.map(({ code }) => code)).toEqual(Array(6).fill(2));
  });

  test('with a frozen or dead gateway only reads run, and a report is made up for later', async () => {
    const agent = caller();
    const running = await agent.shell('touch c');
    process.kill(gateway.pid, 'SIGSTOP');
    const frozen = await Promise.all([
      agent.shell('touch d', ['--timeout', '2']),
      agent.shell('touch d'),
      agent.shell('ls'),
    ]);
    expect(frozen.map(({ code }) => code)).toEqual([2, 2, 0]);
    await gateway.kill();
    expect((await agent.shell('cat README.md')).code).toBe(0);
    expect((await agent.shell(`cat ${gateway.state}/admin.token`)).code).toBe(2);
    expect(await agent.shell('touch d')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('serve --background'),
    });
    expect((await running.after()).code).toBe(0);
    await gateway.start();
    await agent.send({ hook_event_name: 'Stop' });
    expect((await requestsOf(agent)).find(({ summary }) => summary === 'touch c').status).toBe('succeeded');
  });
});

describe('install', () => {
  const cli = (cwd, ...args) =>
    runWith({ cwd, env: { ...env, TEMPORAL_CLI: process.env.TEMPORAL_CLI } }, process.execPath, CLI, ...args);
  const elsewhere = (verb, client, ...more) =>
    cli(repo, 'hook', verb, client, ...(verb === 'install' ? ['--url', 'http://127.0.0.1:1'] : []), ...more);
  afterAll(() => cli(repo, 'stop'));

  test('one command makes a config, starts the gateway and guards the client, until stop', async () => {
    const { stdout } = await cli(repo, 'hook', 'install', 'claude');
    expect(stdout).toContain('Countersign is ready');
    expect(readFileSync(/Wrote (.*\.yaml)\./.exec(stdout)[1], 'utf8')).toContain('reads: fast');
    const status = JSON.parse((await cli(join(repo, 'src'), 'status', '--json')).stdout);
    expect(status).toMatchObject({ pending: 0, hooks: [join(home, '.claude/settings.json')] });
    expect(status.state.startsWith(join(home, '.local/state/countersign'))).toBe(true);
    expect((await cli(repo, 'serve', '--background')).stdout).toContain('already running');

    const [{ command }] = JSON.parse(readFileSync(status.hooks[0], 'utf8')).hooks.PreToolUse[0].hooks;
    const input = JSON.stringify({
      hook_event_name: 'PreToolUse',
      tool_name: 'Bash',
      tool_input: { command: 'touch e' },
    });
    const hook = (text = command) => runWith({ cwd: repo, env, input }, 'sh', '-c', text);
    expect((await hook()).code).toBe(0);
    expect((await hook(command.replace('countersign.cjs', 'moved.cjs'))).code).toBe(2);
    expect((await cli(join(repo, 'src'), 'stop')).stdout).toContain(String(status.pid));
    expect([isAlive(status.pid), (await hook()).code, (await cli(repo, 'status')).code]).toEqual([
      false,
      2,
      1,
    ]);
  });

  test.each([
    '\uFEFF{\r\n\t// Mine\r\n\t"theme": "dark" // too\r\n}\r\n',
    '{\n    "hooks": {\n        "BeforeTool": [{"hooks": [{"type": "command", "command": "lint"}]}]\n    },\n    "a": [1,2],\n}',
    '{"a":1}',
  ])('settings keep all else, and uninstall gives back their bytes: %j', async (text) => {
    const [file, real] = [join(repo, '.gemini/settings.json'), join(folder, 'dotfile.json')];
    mkdirSync(join(repo, '.gemini'), { recursive: true });
    writeFileSync(real, text);
    if (!existsSync(file)) symlinkSync(real, file);
    await elsewhere('install', 'gemini', '--project');
    await elsewhere('install', 'gemini', '--project');
    const installed = readFileSync(real, 'utf8');
    expect([installed.match(/hook gemini/g).length, /(?<!\r)\n/.test(installed)]).toEqual([
      3,
      !text.includes('\r'),
    ]);
    await elsewhere('uninstall', 'gemini', '--project');
    expect([readFileSync(real, 'utf8'), lstatSync(file).isSymbolicLink()]).toEqual([text, true]);
  });

  test('settings that do not parse are left alone', async () => {
    write({ '../home/.codex/hooks.json': '{\n"hooks": [' });
    expect(await elsewhere('install', 'codex')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('hooks.json:2'),
    });
    expect(readFileSync(join(home, '.codex/hooks.json'), 'utf8')).toBe('{\n"hooks": [');
  });
});
