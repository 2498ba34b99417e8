import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { startGateway, until } from '../support/gateway.js';
import { startGitHub } from '../support/github-stand-in.js';
import { packRig } from '../support/pack-rig.js';

const REPO = { owner: 'acme', repo: 'site' };
const LEGACY = { owner: 'acme', repo: 'legacy' };

let gateway, github, older;
const { call, approve, runs, asks } = packRig(() => gateway, 'github', REPO);

beforeAll(async () => {
  [github, older] = [await startGitHub(), await startGitHub({ expectedHeadSha: false })];
  gateway = await startGateway({
    servers: [
      { name: 'github', base_url: github.url },
      { name: 'older', base_url: older.url },
    ],
    approvals: { max_prompts: { count: 100, per: '1m' } },
    timing: { probe: '20ms' },
  });
});
beforeEach(() => void Object.assign(github, { writes: [], csv: false }));
afterAll(async () => {
  await gateway?.stop();
  github.close();
  older.close();
});

function openPull(head, { repo } = github) {
  repo.commit(head, 'Work', { [`${head}.txt`]: head });
  return repo.open(repo.pulls, { title: head, head, base: 'main', merged: false });
}

/** Gives the request as it ends, approving it if it asks. */
async function attempt(tool, args) {
  const request = await call(tool, args);
  return request.status === 'pending' ? approve(request) : request;
}

test('a merge is sent with the approved head, and a merged pull request is refused', async () => {
  const { number: pullNumber } = openPull('ready');
  const { sha } = github.repo.branches.get('ready');
  expect(await approve(await call('merge_pull_request', { pullNumber }))).toMatchObject({
    status: 'succeeded',
  });
  expect(await call('merge_pull_request', { pullNumber, merge_method: 'squash' })).toMatchObject({
    status: 'denied',
  });
  expect(github.writes).toEqual([
    { tool: 'merge_pull_request', args: { ...REPO, pullNumber, expectedHeadSha: sha } },
  ]);
});

test.each([
  ['head moved', (pull) => github.repo.commit(pull.head, 'Slipped in', { 'x.sh': '' })],
  ['base moved', () => github.repo.commit('main', 'Another merge', { 'y.txt': '' })],
  [
    'base was swapped',
    (pull) => github.repo.branches.set((pull.base = 'release'), github.repo.branches.get('main')),
  ],
])('a merge whose %s is stale', async (name, change) => {
  const pull = openPull(name);
  const merge = await call('merge_pull_request', { pullNumber: pull.number });
  change(pull);
  expect(await approve(merge)).toMatchObject({ status: 'stale' });
  expect(github.writes).toEqual([]);
});

test("a server without expectedHeadSha is not sent it, and the gateway checks the agent's own", async () => {
  const rig = packRig(() => gateway, 'older', LEGACY);
  const { number: pullNumber } = openPull('old', older);
  expect(await rig.call('merge_pull_request', { pullNumber, expectedHeadSha: 'abc' })).toMatchObject({
    status: 'denied',
  });
  await rig.approve(await rig.call('merge_pull_request', { pullNumber }));
  expect(older.writes).toEqual([{ tool: 'merge_pull_request', args: { ...LEGACY, pullNumber } }]);
});

test("GitHub's refusal frees the merge for another try", async () => {
  const pull = Object.assign(openPull('draft'), { draft: true });
  expect(await attempt('merge_pull_request', { pullNumber: pull.number })).toMatchObject({
    status: 'failed',
    executed: 'no',
  });
  pull.draft = false;
  expect(await attempt('merge_pull_request', { pullNumber: pull.number })).toMatchObject({
    status: 'succeeded',
  });
});

const file = (path) => ({ path, content: `é ${path}` });
const on = (branch, message) => ({ branch, message });

function busyIssue() {
  const thread = Array.from({ length: 130 }, () => ({ body: 'Shipped', created_at: '2020-01-01T00:00:00Z' }));
  return github.repo.open(github.repo.issues, { title: 'Busy', thread }).number;
}

/** A write, and how a model might reword it on a retry. */
const WRITES = {
  merge: (name) => ['merge_pull_request', { pullNumber: openPull(name).number }, { commit_title: 'Again' }],
  push: (name) => [
    'push_files',
    { ...on(name, 'Add <b>docs</b>'), files: [file('a'), file('b')] },
    { message: 'Docs', files: [file('b'), file('a')] },
  ],
  file: (name) => [
    'create_or_update_file',
    { ...on(name, 'Add'), ...file('c') },
    { files: [file('c')], path: undefined, content: undefined },
    'push_files',
  ],
  deletion: (name) => ['delete_file', { ...on(name, 'Remove'), path: 'README.md' }, { message: 'Drop' }],
  'pull request': (name) => {
    github.repo.commit(name, 'Work', {});
    return [
      'create_pull_request',
      { title: 'Fix', head: name, base: 'main' },
      { title: 'Fixes', head: `acme:${name}` },
    ];
  },
  issue: (name) => [
    'create_issue',
    { title: name },
    { method: 'create', body: 'More', owner: 'Acme' },
    'issue_write',
  ],
  comment: () => ['add_issue_comment', { issue_number: busyIssue(), body: 'Shipped' }, { body: 'shipped ' }],
};

test.each(Object.keys(WRITES))(
  '%s: a lost reply is confirmed, and a reworded retry is not sent',
  async (kind) => {
    const [tool, args, reworded, otherTool = tool] = WRITES[kind](`lost-${kind}`);
    const request = await call(tool, args);
    github.lose = 'after';
    expect(await approve(request, ['succeeded'])).toMatchObject({ executed: 'yes' });
    expect(await attempt(otherTool, { ...args, ...reworded })).toMatchObject({ status: 'denied' });
    expect(github.writes).toHaveLength(1);
  },
);

test.each(Object.keys(WRITES))('%s: a call that never arrived is not confirmed', async (kind) => {
  github.repo.commit(`unsent-${kind}`, 'Add docs', { a: 'older' });
  const [tool, args] = WRITES[kind](`unsent-${kind}`);
  const request = await call(tool, args);
  github.lose = 'before';
  await approve(request);
  const probes = `select count(*) as made from events where request_id = '${request.id}' and data_json like '%absent%'`;
  await until(async () => Number((await gateway.sql(probes))[0].made) > 0);
  expect((await gateway.approver().get(`/v1/actions/${request.id}`)).body).toMatchObject({
    status: 'ambiguous',
  });
});

test('a file write shows its diff, and a stale sha had no effect', async () => {
  const request = await call('create_or_update_file', {
    ...on('main', 'Edit'),
    path: 'README.md',
    content: 'hi',
    sha: 'old',
  });
  expect(request.diff).toEqual({ before: 'hello', after: 'hi' });
  expect(await approve(request)).toMatchObject({ status: 'failed', executed: 'no' });
});

test('a pull request that opened before the reviewers failed is not opened twice', async () => {
  const [tool, args] = WRITES['pull request']('reviewed');
  expect((await attempt(tool, { ...args, reviewers: ['nobody'] })).executed).not.toBe('no');
  expect(await attempt(tool, args)).toMatchObject({ status: 'denied' });
  expect(github.writes).toHaveLength(1);
});

test('content A, B, then A again makes three commits', async () => {
  for (const content of ['A', 'B', 'A']) {
    const push = await attempt('push_files', { ...on('aba', 'Set'), files: [{ path: 'flag', content }] });
    expect(push).toMatchObject({ status: 'succeeded', duplicate: false });
  }
  expect(github.writes).toHaveLength(3);
});

test('a branch and a label run, and new words ask', async () => {
  const issue_number = busyIssue();
  await runs('create_branch', { branch: 'topic' });
  await runs('issue_write', { method: 'update', issue_number, labels: ['bug'] });
  await asks('issue_write', { method: 'update', issue_number, body: 'New words' });
});

test('an approving review asks, and its argument in another letter case is refused', async () => {
  const review = { method: 'create', pullNumber: openPull('to-review').number };
  await asks('pull_request_review_write', { ...review, event: 'APPROVE' });
  expect(await call('pull_request_review_write', { ...review, Event: 'APPROVE' })).toMatchObject({
    status: 'denied',
  });
  expect(github.writes).toEqual([]);
});

test('"Validation Failed" frees a pull request for the corrected retry', async () => {
  const args = { title: 'Early', head: 'not-pushed-yet', base: 'main' };
  expect(await attempt('create_pull_request', args)).toMatchObject({ status: 'failed', executed: 'no' });
  github.repo.commit(args.head, 'Work', {});
  expect(await attempt('create_pull_request', args)).toMatchObject({ status: 'succeeded' });
});

test.each(['pull request', 'issue'])('%s: a lost reply is confirmed from a listing in CSV', async (kind) => {
  github.csv = true;
  const request = await call(...WRITES[kind](`csv, "${kind}"`));
  github.lose = 'after';
  expect(await approve(request, ['succeeded'])).toMatchObject({ executed: 'yes' });
});
