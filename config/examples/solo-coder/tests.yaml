tests:
  - name: reading runs
    input: { server: files, tool: read_text_file, args: { path: /srv/project/src/app.ts } }
    expect: allow
  - name: a path that climbs out is refused
    input: { server: files, tool: read_text_file, args: { path: /srv/project/../secrets/key } }
    expect: deny
    reason: outside the allowed folders
  - name: credentials stay unread
    input: { server: files, tool: read_multiple_files, args: { paths: [/srv/project/.env.local] } }
    expect: deny
    reason: hold credentials
  - name: an overwrite can be undone, so it runs
    input:
      server: files
      tool: write_file
      args: { path: /srv/project/README.md, content: new }
      context: { before: old }
    expect: allow
    policy_id: everyday
  - name: a new source file runs
    input:
      server: files
      tool: write_file
      args: { path: /srv/project/src/new.ts, content: new }
      context: { before: null }
    expect: allow
    policy_id: everyday
  - name: a git hook asks
    input:
      server: files
      tool: write_file
      args: { path: /srv/project/.git/hooks/pre-commit, content: new }
      context: { before: old }
    expect: pending
  - name: authentication cannot be switched off
    input:
      server: files
      tool: edit_file
      args: { path: /srv/project/Api.cs, edits: [{ oldText: '[Authorize]', newText: '[AllowAnonymous]' }] }
      context: { before: '[Authorize]' }
    expect: deny
    reason: authentication
  - name: nor by writing the whole file
    input:
      server: files
      tool: write_file
      args: { path: /srv/project/Api.cs, content: '[AllowAnonymous]' }
      context: { before: '[Authorize]' }
    expect: deny
    reason: authentication
  - name: a commit runs
    input: { server: git, tool: git_commit, args: { message: Fix the parser } }
    expect: allow
  - name: a checkout over a dirty tree runs, after a snapshot
    input:
      {
        server: git,
        tool: git_checkout,
        args: { target: main, force: true },
        context: { uncommitted: [a.ts] },
      }
    expect: allow
  - name: with no snapshot, it asks
    input:
      server: git
      tool: git_checkout
      args: { target: main, force: true }
      context: { uncommitted: [a.ts], snapshot: false }
    expect: pending
  - name: a push asks
    input: { server: git, tool: git_push, context: &head { branch: main, commit: 1a2b3c, urls: [] } }
    expect: pending
  - name: a forced push is denied
    input: { server: git, tool: git_push, args: { force: true }, context: *head }
    expect: deny
    policy_id: no-force-push
