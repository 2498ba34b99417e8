# For Python's mcp-server-git. The version in its handshake is its SDK's, so the pack names none.
name: git-python
servers: [mcp-git]

tools:
  - match: { tool: [git_status, git_diff, git_diff_staged, git_diff_unstaged, git_log, git_show, git_branch] }
    kind: read

  - match: { tool: git_add }
    files: { args: [repo_path, files] }

  # Older versions hand these to git unchecked, and `--output=FILE` makes a diff overwrite a file.
  - match: { tool: [git_diff, git_checkout, git_show, git_branch, git_create_branch] }
    refuse:
      - if: >-
          any(startswith(args[name] or '', '-')
          for name in ['target', 'branch_name', 'revision', 'contains', 'not_contains'])
        reason: A branch or revision cannot start with a dash

  # Files and HEAD change out of the gateway's sight, so the same arguments are a new action.
  - match: { tool: [git_init, git_add, git_reset, git_checkout] }
    kind: idempotent
    reversible: true
  - match: { tool: git_create_branch }
    kind: once
    window: 0s
    reversible: true

  # Older versions add what git ignores, and then a diff shows it.
  - match: { tool: git_add }
    refuse:
      - if: any('.countersign' in lower(file) for file in args.files)
        reason: The gateway's state folder is closed to agents

  # Given a file's name or ".", older versions throw away its changes. Git itself guards a change of branch.
  - match: { tool: git_checkout }
    summary: >-
      Check out {{ args.branch_name }}{{
      not reversible and ', which is no local branch. If it is a path, its changes are lost' or '' }}
    context:
      is_branch:
        call: { tool: git_branch, args: { repo_path: '{{ args.repo_path }}', branch_type: local } }
        value: matches(result.text, '(?m)^[*+ ]* ' + re_escape(args.branch_name) + '$')
        optional: true
        pin: true
      has_changes:
        call: { tool: git_diff_unstaged, args: { repo_path: '{{ args.repo_path }}' } }
        value: strip(result.text) != 'Unstaged changes:'
        pin: true
    reversible: context.is_branch or not context.has_changes

  # The server commits even when nothing is staged, so a retry would add an empty commit.
  - match: { tool: git_commit }
    kind: once
    window: until_changed
    reversible: true
    context:
      staged:
        call: { tool: git_diff_staged, args: { repo_path: '{{ args.repo_path }}' } }
        value: sha256(result.text)
        optional: true
        pin: true
