/**
 * A stateful stand-in for github/github-mcp-server, with one repository. Its tools, arguments and replies follow
 * that server's source at commit 64a49f3. It removes no duplicates, so `writes` counts what reached it.
 */
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const sha1 = (text) => createHash('sha1').update(text).digest('hex');
const blobSha = (content) => sha1(`blob ${Buffer.byteLength(content)}\0${content}`);
const now = () => new Date().toISOString().replace(/\.\d+/, '');
const sanitised = (text = '') => text.replace(/<[^>]*>/g, '');
const page = (items, { page: at = 1, perPage = 30 }) => items.slice((at - 1) * perPage, at * perPage);

/** As the server writes a listing under its `csv_output` flag: other fields as comments, then a table. */
function asCsv(listing) {
  const rows = listing.issues ?? listing;
  const comments = listing.issues ? `# totalCount: ${rows.length}\n\n` : '';
  const columns = ['created_at', 'number', 'title'];
  const lines = rows.map((row) => columns.map((name) => `"${String(row[name]).replaceAll('"', '""')}"`));
  return (
    comments + (rows.length > 0 ? [columns, ...lines] : []).map((line) => `${line.join(',')}\n`).join('')
  );
}

function refuse(what, request, status) {
  if (status === '422 Validation Failed')
    throw new Error(`failed to ${what}: Validation Failed\nPullRequest.head (invalid)`);
  throw new Error(
    `failed to ${what}: ${request.replace(' ', ' https://api.github.com/repos/acme/site')}: ${status} []`,
  );
}

class Repository {
  branches = new Map();
  issues = [];
  pulls = [];

  constructor() {
    this.commit('main', 'Start', { 'README.md': 'hello' });
  }

  /** `null` as a file's content removes it. */
  commit(branch, message, changes) {
    const parent = this.branches.get(branch) ?? this.branches.get('main');
    const tree = Object.entries({ ...parent?.tree, ...changes }).filter(([, content]) => content !== null);
    const files = Object.entries(changes).map(([filename, content]) => ({
      filename,
      status: content === null ? 'removed' : 'modified',
    }));
    const commit = { message: sanitised(message), committer: { date: now() } };
    const sha = sha1(JSON.stringify([parent?.sha, branch, message, changes]));
    this.branches.set(branch, { sha, commit, files, tree: Object.fromEntries(tree) });
    return sha;
  }

  open(list, fields) {
    const number = this.issues.length + this.pulls.length + 1;
    list.push({
      number,
      state: 'open',
      created_at: now(),
      thread: [],
      // GitHub leaves this as it was, however the base branch moves on.
      baseSha: this.branches.get(fields.base)?.sha,
      ...fields,
      title: sanitised(fields.title),
    });
    return list.at(-1);
  }

  find(number) {
    const found = [...this.issues, ...this.pulls].find((each) => each.number === number);
    return found ?? refuse('get issue', `GET /issues/${number}`, '404 Not Found');
  }

  view({ thread, head, base, baseSha, ...fields }) {
    const end = (ref, sha?) => ref && { ref, sha: sha ?? this.branches.get(ref).sha };
    return { ...fields, head: end(head), base: end(base, baseSha), comments: thread.length || undefined };
  }
}

const reads = (repo: Repository) => ({
  pull_request_read: ({ pullNumber }) => repo.view(repo.find(pullNumber)),
  list_pull_requests: ({ head, base }) =>
    repo.pulls
      .filter((pull) => `acme:${pull.head}` === head && pull.base === base)
      .map((pull) => repo.view(pull)),
  list_issues: (args) => ({ issues: page(repo.issues.toReversed(), args).map((issue) => repo.view(issue)) }),
  issue_read: (args) =>
    args.method === 'get'
      ? repo.view(repo.find(args.issue_number))
      : page(repo.find(args.issue_number).thread, args),
  get_commit: ({ sha }) => ({
    ...(repo.branches.get(sha) ?? refuse('get commit', `GET /commits/${sha}`, '422 No commit found')),
    tree: undefined,
  }),
  get_file_contents({ path, ref = 'main' }) {
    const text = repo.branches.get(ref.replace('refs/heads/', ''))?.tree[path];
    if (text === undefined) return 'Resolved potential matches in the repository tree: []';
    const resource = { uri: `repo://acme/site/contents/${path}`, mimeType: 'text/plain', text };
    const found = `successfully downloaded text file (SHA: ${blobSha(text)})`;
    return {
      blocks: [
        { type: 'text', text: found },
        { type: 'resource', resource },
      ],
    };
  },
});

const link = ({ number }) => ({ id: String(number), url: `https://github.com/acme/site/issues/${number}` });

const writes = (repo: Repository, options) => ({
  merge_pull_request({ pullNumber, expectedHeadSha }) {
    const pull = repo.find(pullNumber);
    const fail = (status) => refuse('merge pull request', `PUT /pulls/${pullNumber}/merge`, status);
    if (pull.merged || pull.draft) fail('405 Pull Request is not mergeable');
    const head = repo.branches.get(pull.head);
    if (options.expectedHeadSha && (expectedHeadSha ?? head.sha) !== head.sha)
      fail('409 Head branch was modified');
    Object.assign(pull, { merged: true, state: 'closed' });
    return { merged: true, sha: repo.commit(pull.base, `Merge #${pullNumber}`, head.tree) };
  },
  create_branch({ branch }) {
    if (repo.branches.has(branch)) refuse('create branch', 'POST /git/refs', '422 Reference already exists');
    repo.branches.set(branch, repo.branches.get('main'));
    return { ref: `refs/heads/${branch}` };
  },
  push_files: ({ branch, message, files }) => ({
    object: {
      sha: repo.commit(branch, message, Object.fromEntries(files.map((file) => [file.path, file.content]))),
    },
  }),
  create_or_update_file({ branch, message, path, content, sha }) {
    const before = repo.branches.get(branch)?.tree[path];
    if (before !== undefined && sha !== blobSha(before))
      throw new Error(`SHA mismatch: provided SHA ${sha} is stale.`);
    return {
      content: { path, sha: blobSha(content) },
      commit: { sha: repo.commit(branch, message, { [path]: content }) },
    };
  },
  delete_file: ({ branch, message, path }) => ({
    commit: { sha: repo.commit(branch, message, { [path]: null }) },
  }),
  create_pull_request({ title, head, base, reviewers }) {
    if (!repo.branches.has(head)) refuse('create pull request', 'POST /pulls', '422 Validation Failed');
    const pull = repo.open(repo.pulls, { title, head, base, merged: false });
    if (reviewers)
      refuse('request reviewers', `POST /pulls/${pull.number}/requested_reviewers`, '422 Not a collaborator');
    return link(pull);
  },
  pull_request_review_write: () => 'pull request review submitted successfully',
  create_issue: ({ title }) => link(repo.open(repo.issues, { title })),
  issue_write: ({ method, title, issue_number, labels }) =>
    link(
      method === 'create'
        ? repo.open(repo.issues, { title })
        : Object.assign(repo.find(issue_number), { labels }),
    ),
  add_issue_comment({ issue_number, body }) {
    return { id: repo.find(issue_number).thread.push({ body: sanitised(body), created_at: now() }) };
  },
});

function resultOf(run) {
  try {
    const value = run();
    return {
      content: value.blocks ?? [
        { type: 'text', text: typeof value === 'string' ? value : JSON.stringify(value) },
      ],
    };
  } catch (error) {
    return { content: [{ type: 'text', text: error.message }], isError: true };
  }
}

/** `expectedHeadSha`: whether `merge_pull_request` has that argument, as newer servers do. */
export async function startGitHub(options = { expectedHeadSha: true }) {
  const repo = new Repository();
  const [readers, writers] = [reads(repo), writes(repo, options)];
  const tools = Object.keys({ ...readers, ...writers }).map((name) => ({
    name,
    annotations: { readOnlyHint: name in readers },
    inputSchema: {
      type: 'object',
      properties: {
        ...(name === 'merge_pull_request' &&
          options.expectedHeadSha && { expectedHeadSha: { type: 'string' } }),
        ...(name === 'pull_request_review_write' && { event: { type: 'string' } }),
      },
    },
  }));
  /** `lose`: the next write's connection is cut `before` or `after` its effect. */
  const github = { repo, writes: [], lose: undefined, csv: false, url: '', close: undefined };

  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    const answer = (body) =>
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(JSON.stringify({ jsonrpc: '2.0', id, ...body }));
    if (method === 'initialize') {
      const serverInfo = { name: 'github-mcp-server', version: 'stand-in' };
      return answer({
        result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo },
      });
    }
    if (method === 'tools/list') return answer({ result: { tools } });
    if (method !== 'tools/call') return answer({ error: { code: -32601, message: 'Method not found' } });
    const { name, arguments: args } = params;
    const format = github.csv && name.startsWith('list_') ? asCsv : (same) => same;
    if (name in readers) return answer({ result: resultOf(() => format(readers[name](args))) });
    const { lose } = github;
    github.lose = undefined;
    if (lose === 'before') return request.socket.destroy();
    github.writes.push({ tool: name, args });
    const result = resultOf(() => writers[name](args));
    return lose === 'after' ? request.socket.destroy() : answer({ result });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  github.url = `http://127.0.0.1:${server.address().port}/mcp`;
  github.close = () => server.close().closeAllConnections();
  return github;
}
