# For @cyanheads/git-mcp-server.
name: git
servers: ['@cyanheads/git-mcp-server']
versions: [2.15.*]

tools:
  # Files change between calls, out of the gateway's sight, so the same arguments are usually a new action.
  # With no window a repeat runs, and a call whose reply was lost still blocks its twin.
  - match: { tool: git_* }
    window: 0s
    no_effect_if: >-
      startswith(result.text, ['MCP error -32602: Input validation error', 'Error: No session working directory'])
      or 'without explicit confirmation' in result.text

  - match:
      tool:
        - git_status
        - git_diff
        - git_log
        - git_show
        - git_blame
        - git_reflog
        - git_changelog_analyze
        - git_wrapup_instructions
    kind: read

  # What only touches the index, or adds to what the repository knows.
  - match: { tool: [git_set_working_dir, git_clear_working_dir, git_init, git_add, git_fetch] }
    kind: idempotent
    reversible: true

  # `force` adds what git ignores, such as the gateway's state folder, and then `git_diff` can read it.
  - match: { tool: git_add, if: args.force }
    reversible: false

  # The reflog keeps what these replace. Aborting or skipping drops conflicts resolved by hand.
  - match: { tool: [git_commit, git_merge, git_cherry_pick, git_rebase, git_pull] }
    kind: once
    reversible: not args.abort and args.mode not in ['abort', 'skip']

  - match: { tool: git_checkout }
    kind: idempotent
    reversible: true
    summary: Check out {{ args.target }}
  - match: { tool: git_reset }
    kind: once
    reversible: args.mode != 'hard'
    summary: Reset ({{ args.mode or 'mixed' }}) to {{ args.target or 'HEAD' }}

  # Work that is not committed exists nowhere else. Starting a branch where HEAD is, and unstaging, leave it be.
  - match: { tool: git_checkout, if: not args.createBranch or args.force or args.paths }
    context: &tree
      clean:
        call: &status { tool: git_status, args: { path: '{{ args.path }}' } }
        value: result.structured.isClean
        pin: true
    refuse: &dirty
      - if: context.clean != True
        reason: The working tree has changes that are not committed. Commit or stash them first
  - match: { tool: git_reset, if: "not args.paths or args.mode not in [None, 'mixed']" }
    context: *tree
    refuse: *dirty

  # These read or write by their mode.
  - match: { tool: git_branch }
    kind: once
    reversible: not args.force
    summary: Branch {{ args.branchName }}, {{ args.mode }}{{ args.force and ' by force' or '' }}
  - match: { tool: git_tag }
    kind: once
    reversible: args.mode == 'create' and not args.force
    summary: Tag {{ args.tagName }}, {{ args.mode }}{{ args.force and ' by force' or '' }}
  - match: { tool: git_worktree }
    kind: once
    reversible: not args.force
  - match: { tool: git_stash }
    kind: once
    reversible: args.mode not in ['drop', 'clear']
  # A remote decides where later pushes go.
  - match: { tool: [git_remote, git_clone] }
    kind: once
    reversible: false

  # stash@{0} and HEAD~1 mean something else the second time, so a retry must not run.
  - match: { tool: git_stash, if: "args.mode in ['drop', 'clear']" }
    window: until_changed
    summary: "Stash, {{ args.mode }}: {{ args.mode == 'clear' and 'all' or args.stashRef or 'the newest' }}"
    context:
      stashes:
        call: { tool: git_stash, args: { path: '{{ args.path }}', mode: list } }
        value: result.structured.stashes
        pin: true
  - match: { tool: git_reset, if: "matches(args.target or '', '[~^@]')" }
    window: until_changed
    context: &head
      head:
        call: { tool: git_log, args: { path: '{{ args.path }}', maxCount: 1, oneline: true } }
        value: result.structured.commits[0].hash
        optional: true
        pin: true

  # An approval is for this repository at this commit: `git_set_working_dir` can point "." at another.
  - match:
      tool: [git_reset, git_branch, git_tag, git_remote, git_worktree, git_merge, git_cherry_pick, git_rebase]
      if: args.force or args.abort or args.mode in ['hard', 'delete', 'abort', 'skip', 'add', 'set-url', 'remove']
    context: *head

  - match: { tool: git_clean, if: args.dryRun != True }
    kind: once
    reversible: false
    summary: Delete {{ join(', ', context.doomed) or 'nothing' }}
    context:
      doomed:
        call:
          tool: git_clean
          args:
            path: '{{ args.path }}'
            dryRun: true
            force: true
            directories: '{{ args.directories }}'
            ignored: '{{ args.ignored }}'
        value: result.structured.filesRemoved + result.structured.directoriesRemoved
        pin: true

  - match: { tool: git_push, if: args.dryRun != True }
    kind: once
    reversible: false
    target: "remote:{{ args.remote or 'origin' }}:{{ normpath(args.path or '.') }}"
    summary: >-
      {{ args.delete and 'Delete' or (args.force or args.forceWithLease) and 'Force-push' or 'Push' }}
      {{ args.branch or context.branch }}{{ args.tags and ' and all tags' or '' }}
      {{ args.delete and 'from' or 'to' }} {{ args.remote or 'origin' }}
    context:
      branch: { call: *status, value: args.branch or result.structured.currentBranch, pin: true }
      commit:
        call:
          tool: git_log
          args: { path: '{{ args.path }}', branch: '{{ args.branch }}', maxCount: 1, oneline: true }
        value: result.structured.commits[0].hash
        optional: true
        pin: true
      urls:
        call: { tool: git_remote, args: { path: '{{ args.path }}', mode: list } }
        value: >-
          list(capture(remote.pushUrl, '(?:.*@)?(.*)') for remote in result.structured.remotes
          if remote.name == (args.remote or 'origin'))
        pin: true
  # Git moves the remote-tracking branch once the remote has taken the push.
  - match: { tool: git_push, if: not (args.dryRun or args.delete or args.tags) }
    confirm:
      call:
        tool: git_log
        args:
          path: '{{ args.path }}'
          branch: "{{ args.remote or 'origin' }}/{{ args.remoteBranch or context.branch }}"
          maxCount: 1
          oneline: true
      happened: context.commit != None and result.structured.commits[0].hash == context.commit

  - match: { tool: [git_push, git_clean], if: args.dryRun == True }
    kind: read
  - match:
      tool: [git_branch, git_tag, git_remote, git_worktree]
      if: "args.mode in [None, 'list', 'show-current', 'get-url', 'verify']"
    kind: read
  - match: { tool: git_stash, if: args.mode == 'list' }
    kind: read
