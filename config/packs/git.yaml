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

  - match: { tool: [git_add, git_commit, git_checkout, git_diff, git_show, git_log, git_blame] }
    files: { args: [path, paths, filePath, filesToStage] }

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

  # What changes a repository runs after a snapshot of it. No tool tells the server's working folder, so it is found
  # among the worktrees by its branch.
  - match:
      tool:
        [
          git_add,
          git_commit,
          git_merge,
          git_cherry_pick,
          git_rebase,
          git_pull,
          git_checkout,
          git_reset,
          git_clean,
          git_branch,
          git_tag,
          git_worktree,
          git_stash,
        ]
      if: >-
        not (tool == 'git_clean' and args.dryRun) and args.mode not in ['list', 'show-current', 'verify']
        and (args.mode or tool not in ['git_branch', 'git_tag', 'git_worktree'])
    context:
      current_branch:
        assume: main
        call: &status { tool: git_status, args: { path: '{{ args.path }}' } }
        value: result.structured.currentBranch
        optional: true
      workspace:
        assume: null
        call: &worktrees { tool: git_worktree, args: { path: '{{ args.path }}', mode: list } }
        value: >-
          startswith(args.path or '', '/') and args.path
          or len(result.structured.worktrees) == 1 and result.structured.worktrees[0].path
          or join('', list(tree.path for tree in result.structured.worktrees
          if context.current_branch and tree.branch in [context.current_branch, 'refs/heads/' + context.current_branch]))
        optional: true
        pin: true
    snapshot: { workspace: &workspace "{{ context.workspace or '' }}" }

  # What only touches the index, or adds to what the repository knows.
  - match: { tool: [git_set_working_dir, git_clear_working_dir, git_init, git_add, git_fetch] }
    kind: idempotent
    reversible: true

  # `force` adds what git ignores, such as the gateway's state folder, and then `git_diff` can read it.
  - match: { tool: git_add, if: args.force }
    reversible: false
    why_ask: It stages {{ join(', ', args.paths or ['everything']) }} by force, with files that git ignores and that may hold secrets.

  # The reflog keeps what these replace.
  - match: { tool: [git_commit, git_merge, git_cherry_pick, git_rebase, git_pull] }
    kind: once
    reversible: true
  - match: { tool: git_checkout }
    kind: idempotent
    reversible: true
    summary: Check out {{ args.target }}
  - match: { tool: git_reset }
    kind: once
    reversible: true
    summary: Reset ({{ args.mode or 'mixed' }}) to {{ args.target or 'HEAD' }}

  # For policies that want a clean tree.
  - match: { tool: [git_checkout, git_reset] }
    context:
      clean: { call: *status, value: result.structured.isClean, optional: true, assume: true }

  # Work that is not committed exists nowhere else, so these run only if the snapshot holds all of it.
  - match:
      tool: [git_checkout, git_reset, git_merge, git_cherry_pick, git_rebase]
      if: >-
        args.abort or args.mode in ['hard', 'merge', 'abort', 'skip']
        or tool == 'git_checkout' and (args.force or args.paths)
    context:
      uncommitted:
        assume: []
        call: *status
        value: >-
          list(path for path in (result.structured.stagedChanges.added or []) + (result.structured.stagedChanges.modified or [])
          + (result.structured.stagedChanges.renamed or []) + (result.structured.unstagedChanges.added or [])
          + (result.structured.unstagedChanges.modified or []) + result.structured.conflictedFiles + result.structured.untrackedFiles)
        pin: true
    snapshot:
      workspace: *workspace
      # Git quotes an odd name, which could then be any file.
      paths: "{{ list(matches(path, '[\"\\t]| -> ') and '.' or path for path in context.uncommitted) }}"
    reversible: context.snapshot or tool == 'git_checkout' and not context.uncommitted
    why_ask: >-
      It may discard {{ context.uncommitted and 'what is not committed in ' + join(', ', context.uncommitted) or 'commits' }}.

  # These read or write by their mode.
  - match: { tool: git_branch }
    kind: once
    reversible: not args.force or context.snapshot
    summary: Branch {{ args.branchName }}, {{ args.mode }}{{ args.force and ' by force' or '' }}
    why_ask: By force, it may drop commits that only the branch {{ args.branchName }} has.
  - match: { tool: git_tag }
    kind: once
    reversible: args.mode == 'create' and not args.force or context.snapshot
    summary: Tag {{ args.tagName }}, {{ args.mode }}{{ args.force and ' by force' or '' }}
    why_ask: It {{ args.mode == 'delete' and 'deletes' or 'moves' }} the tag {{ args.tagName }}.
  - match: { tool: git_stash }
    kind: once
    reversible: args.mode not in ['drop', 'clear'] or context.snapshot
    why_ask: It drops {{ args.mode == 'clear' and 'every stash' or args.stashRef or 'the newest stash' }}.
  - match: { tool: git_worktree }
    kind: once
    reversible: not args.force
    summary: Worktree {{ args.worktreePath or '' }}, {{ args.mode }}{{ args.force and ' by force' or '' }}
    why_ask: By force, it passes over git's own checks on {{ args.worktreePath }}.
  - match: { tool: git_worktree, if: "args.mode in ['add', 'move']" }
    snapshot:
      { workspace: *workspace, paths: ['{{ args.worktreePath }}', '{{ args.newPath or args.worktreePath }}'] }
  # Git removes ignored files without being forced, and takes the end of a path as the name of a worktree.
  - match: { tool: git_worktree, if: args.mode == 'remove' }
    context:
      doomed:
        assume: []
        call: *worktrees
        value: >-
          list(tree.path for tree in result.structured.worktrees
          if endswith(tree.path, '/' + capture(normpath(args.worktreePath or '.'), '([^/]*)$')))
        pin: true
    snapshot: { workspace: *workspace, paths: '{{ context.doomed }}' }
    reversible: context.snapshot and len(context.doomed) > 0
    why_ask: It deletes {{ args.worktreePath }}, with the ignored files in it, such as a .env.
  # A remote decides where later pushes go.
  - match: { tool: git_remote }
    kind: once
    reversible: false
    why_ask: It changes the remote {{ args.name }}, and so where later pushes go.
  - match: { tool: git_clone }
    kind: once
    reversible: false
    why_ask: It fetches a repository from elsewhere onto this machine.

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
    snapshot:
      workspace: *workspace
      paths: '{{ list(''"'' in path and ''.'' or path for path in context.doomed) }}'
    why_ask: It deletes {{ join(', ', context.doomed) or 'nothing' }}, which no commit has.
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
  # What the remote lacked when it was last fetched. For a branch that it does not have, the branch's newest commits.
  - match: { tool: git_push, if: not (args.dryRun or args.delete) }
    context:
      commits:
        assume: []
        call:
          tool: git_log
          args:
            path: '{{ args.path }}'
            branch: "{{ args.remote or 'origin' }}/{{ args.remoteBranch or context.branch }}..{{ context.branch }}"
            maxCount: 50
            oneline: true
        value: &subjects list(commit.shortHash + ' ' + commit.subject for commit in result.structured.commits)
        optional: true
      newest_commits:
        assume: null
        call:
          tool: git_log
          args: { path: '{{ args.path }}', branch: '{{ args.branch }}', maxCount: 10, oneline: true }
        value: >-
          context.commits == None and list(commit.shortHash + ' ' + commit.subject for commit in result.structured.commits)
          or None
        optional: true
    why_ask: >-
      {{ context.commits == None and 'The branch is new to the remote. Its newest commits are '
      or len(context.commits) == 50 and 'It sends 50 commits or more: ' or 'It sends ' }}{{
      join('; ', context.commits or context.newest_commits or ['no new commit']) }}.
  - match: { tool: git_push, if: not (args.dryRun or args.delete) and (args.force or args.forceWithLease) }
    context:
      commits_replaced:
        assume: []
        call:
          tool: git_log
          args:
            path: '{{ args.path }}'
            branch: "{{ context.branch }}..{{ args.remote or 'origin' }}/{{ args.remoteBranch or context.branch }}"
            maxCount: 50
            oneline: true
        value: *subjects
        optional: true
  - match: { tool: git_push, if: args.delete }
    why_ask: It deletes {{ args.branch or context.branch }} for everyone who uses the remote.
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
