# For GitHub's server, github/github-mcp-server. GitHub ignores case in owner and repo, so keys and targets do too.
name: github
servers: [github-mcp-server]

tools:
  - match:
      tool:
        [
          get_*,
          list_*,
          search_*,
          actions_get,
          actions_list,
          projects_get,
          projects_list,
          issue_read,
          issue_dependency_read,
          pull_request_read,
          find_duplicate,
          ui_get,
          github_support_docs_search,
        ]
    kind: read

  # Marks of one's own, which the opposite call takes off again.
  - match:
      tool:
        [
          star_repository,
          unstar_repository,
          dismiss_notification,
          manage_notification_subscription,
          manage_repository_notification_subscription,
          resolve_review_thread,
          unresolve_review_thread,
          add_issue_reaction,
          add_issue_comment_reaction,
          add_pull_request_review_comment_reaction,
        ]
    kind: idempotent
    reversible: true

  # What is published, starts something or is gone for good.
  - match:
      tool:
        [
          create_repository,
          fork_repository,
          delete_repository,
          create_gist,
          update_gist,
          mark_all_notifications_read,
          assign_copilot_to_issue,
          assign_copilot_to_issue_with_intent,
          create_pull_request_with_copilot,
          request_copilot_review,
          request_pull_request_reviewers,
          add_pull_request_review_comment,
          add_reply_to_pull_request_comment,
          create_pull_request_review,
          submit_pending_pull_request_review,
          delete_pending_pull_request_review,
          update_pull_request_branch,
          actions_run_trigger,
          run_workflow,
          rerun_workflow_run,
          rerun_failed_jobs,
          cancel_workflow_run,
          delete_workflow_run_logs,
        ]
    kind: once
    reversible: false
  # The same arguments act on newer commits later on.
  - match:
      tool:
        [
          actions_run_trigger,
          run_workflow,
          rerun_workflow_run,
          rerun_failed_jobs,
          update_pull_request_branch,
          request_copilot_review,
          request_pull_request_reviewers,
          create_pull_request_review,
          submit_pending_pull_request_review,
          delete_pending_pull_request_review,
          pull_request_review_write,
          mark_all_notifications_read,
        ]
    window: 5m
  - match: { tool: delete_repository }
    summary: Delete the repository {{ args.owner }}/{{ args.repo }}
  - match: { tool: add_comment_to_pending_review }
    kind: once
    reversible: true

  # Setting a field. People set it back out of the gateway's sight, so a repeat runs. New words are published.
  - match:
      tool:
        [
          update_issue_*,
          set_issue_fields,
          add_sub_issue,
          remove_sub_issue,
          reprioritize_sub_issue,
          update_pull_request,
          update_pull_request_body,
          update_pull_request_title,
          update_pull_request_state,
          update_pull_request_draft_state,
        ]
    <<: &setting
      kind: once
      window: 0s
      reversible: all(args[field] == None for field in ['title', 'body', 'base', 'reviewers'])
  - match: { tool: issue_write, if: args.method != 'create' }
    <<: *setting
    reversible: args.method == 'update' and args.title == None and args.body == None
  - match: { tool: update_gist }
    window: 0s

  # The risk is in `method`. One that is not named here asks.
  - match: { tool: [sub_issue_write, issue_dependency_write] }
    <<: *setting
    reversible: args.method in ['add', 'remove', 'reprioritize']
  - match: { tool: label_write }
    <<: *setting
    reversible: args.method in ['create', 'update']
    summary: Label {{ args.name }} in {{ args.owner }}/{{ args.repo }}, {{ args.method }}
  - match: { tool: pull_request_review_write }
    kind: once
    reversible: args.method in ['resolve_thread', 'unresolve_thread'] or args.method == 'create' and not args.event
  - match: { tool: discussion_comment_write }
    kind: once
    reversible: args.method in ['mark_answer', 'unmark_answer']
  - match: { tool: [projects_write, add_project_item, update_project_item, delete_project_item] }
    kind: once
    reversible: >-
      args.method in ['add_project_item', 'update_project_item', 'create_project_view', 'update_project_view']
  - match:
      tool: [pull_request_review_write, discussion_comment_write, projects_write]
      if: matches(args.method, '^(update|(un)?resolve|(un)?mark)') or args.method == 'create' and not args.event
    window: 0s

  # A pull request and an issue share one series of numbers.
  - match: { tool: ['*issue*', '*pull_request*'], if: args.pullNumber or args.issue_number }
    target: "{{ lower(args.owner + '/' + args.repo) }}#{{ args.pullNumber or args.issue_number }}"

  # A 4xx from GitHub proves that the request had no effect, but only for a tool that makes one request.
  # Newer servers give a 422 as GitHub's own words, with no status or URL.
  - match: { tool: [merge_pull_request, create_branch, create_or_update_file, delete_file, create_issue] }
    no_effect_if: &refused >-
      startswith(result.text, ['missing required parameter', 'SHA mismatch', 'File already exists'])
      or matches(result.text, r'^[^:]*: ([A-Z]+ https?://\S+: (40[0-5]|409|410|422) |Validation Failed)')

  - match: { tool: merge_pull_request }
    kind: once
    reversible: false
    effect_key: "github:merge:{{ lower(args.owner + '/' + args.repo) }}#{{ args.pullNumber }}"
    summary: >-
      Merge {{ args.owner }}/{{ args.repo }}#{{ args.pullNumber }} at {{ context.head }} into {{ context.base }}
    context:
      head:
        call: &pull_request
          tool: pull_request_read
          args:
            <<: &repo { owner: '{{ args.owner }}', repo: '{{ args.repo }}' }
            method: get
            pullNumber: '{{ args.pullNumber }}'
        value: result.json.head.sha
        pin: true
        send_as: expectedHeadSha
      base: { call: *pull_request, value: result.json.base.ref, pin: true }
      # A pull request's own `base.sha` does not follow the branch.
      base_sha:
        call: { tool: get_commit, args: { <<: *repo, sha: '{{ context.base }}' } }
        value: result.json.sha
        optional: true
        pin: true
      state: { call: *pull_request, value: result.json.merged and 'merged' or result.json.state }
    refuse:
      - { if: context.state != 'open', reason: The pull request is already merged or closed }
      - {
          if: not context.head or not context.base or not context.base_sha,
          reason: The pull request's head and base could not be read,
        }
      # Older servers accept this argument and never read it.
      - if: args.expectedHeadSha not in [None, context.head]
        reason: The pull request's head is not expectedHeadSha. Read it again
    confirm: { call: *pull_request, happened: result.json.merged, settle: 2m }

  # An approving review lets others merge, so it too is for the commit that was shown.
  - match:
      tool: [pull_request_review_write, create_pull_request_review, submit_pending_pull_request_review]
      if: upper(args.event or '') == 'APPROVE'
    summary: Approve {{ args.owner }}/{{ args.repo }}#{{ args.pullNumber }} at {{ context.head }}
    context:
      head: { call: *pull_request, value: result.json.head.sha, pin: true }
  - match: { tool: update_pull_request_branch }
    context:
      head: { call: *pull_request, value: result.json.head.sha, pin: true, send_as: expectedHeadSha }

  - match: { tool: create_branch }
    kind: once
    window: 0s
    reversible: true
    confirm:
      call: &tip { tool: get_commit, args: { <<: *repo, sha: '{{ args.branch }}' } }
      happened: not result.is_error and result.json.sha != None

  # Commits. The key is the content, so neither another message nor the other tool makes a second one.
  - match: { tool: [push_files, create_or_update_file, delete_file] }
    kind: once
    window: until_next_write
    reversible: false
    target: "{{ lower(args.owner + '/' + args.repo) }}@{{ args.branch }}"
    effect_key: >-
      github:commit:{{ lower(args.owner + '/' + args.repo) }}@{{ args.branch }}:{{ sha256(str(sorted(
      [normpath('/' + file.path), file.content != None and git_blob_sha(file.content)]
      for file in (tool == 'push_files' and args.files or [args])))) }}
  # These two have no precondition of their own.
  - match: { tool: [push_files, delete_file] }
    context:
      head: { call: *tip, value: result.json.sha, optional: true, pin: true }
  - match: { tool: push_files }
    summary: Push {{ len(args.files) }} file(s) to {{ args.branch }} of {{ args.owner }}/{{ args.repo }}
    # It creates a missing branch first.
    no_effect_if: >-
      context.head != None
      and matches(result.text, r'^[^:]*: ([A-Z]+ https?://\S+: (40[0-5]|409|410|422) |Validation Failed)')
    # Text is sanitised on the way back, so only a message's first plain words are compared.
    confirm:
      call: *tip
      happened: >-
        not result.is_error and result.json.sha != context.head and len(result.json.files or []) > 0
        and all(any(sent.path == file.filename for sent in args.files) for file in result.json.files)
        and result.json.commit.committer.date >= request.created_at
        and startswith(result.json.commit.message, strip(capture(args.message, r'^[\w ]*')))
  - match: { tool: delete_file }
    summary: Delete {{ args.path }} from {{ args.branch }} of {{ args.owner }}/{{ args.repo }}
    confirm:
      call: *tip
      happened: >-
        not result.is_error and result.json.sha != context.head
        and any(file.filename == args.path and file.status == 'removed' for file in result.json.files or [])
  - match: { tool: create_or_update_file }
    summary: Write {{ args.path }} on {{ args.branch }} of {{ args.owner }}/{{ args.repo }}
    context:
      before:
        call: &file
          tool: get_file_contents
          args: { <<: *repo, path: '{{ args.path }}', ref: 'refs/heads/{{ args.branch }}' }
        value: result.content[1].resource.text
        optional: true
    diff: { before: context.before, after: args.content }
    # This read misleads about absence, so it can only prove that the write happened.
    confirm:
      call: *file
      happened: "not result.is_error and '(SHA: ' + git_blob_sha(args.content) + ')' in result.text"

  - match: { tool: create_pull_request }
    kind: once
    window: 1h
    reversible: false
    target: "{{ lower(args.owner + '/' + args.repo) }}:{{ args.base }}...{{ split(args.head, ':')[-1] }}"
    effect_key: >-
      github:pull:{{ lower(args.owner + '/' + args.repo) }}:{{ args.base }}...{{
      lower(capture(args.head, '^(.*):') or args.owner) }}:{{ split(args.head, ':')[-1] }}
    summary: Open a pull request from {{ args.head }} to {{ args.base }} in {{ args.owner }}/{{ args.repo }}
    # It can open the pull request and then fail on the reviewers.
    no_effect_if: >-
      matches(result.text,
      r'^failed to create pull request: (POST https?://\S+/pulls: (40[0-5]|409|410|422) |Validation Failed)')
    context:
      earlier:
        call: &between_branches
          tool: list_pull_requests
          args:
            <<: *repo
            head: "{{ ':' in args.head and args.head or args.owner + ':' + args.head }}"
            base: '{{ args.base }}'
            state: all
        value: list(str(pull.number) for pull in result.rows)
    confirm:
      call: *between_branches
      happened: any(str(pull.number) not in context.earlier for pull in result.rows)
      settle: 2m

  # One effect under two names. A retry may reword the body, so the title is the key.
  - match: { tool: [create_issue, issue_write], if: tool == 'create_issue' or args.method == 'create' }
    kind: once
    reversible: false
    target: "{{ lower(args.owner + '/' + args.repo) }}:new-issue"
    effect_key: >-
      github:issue:{{ lower(args.owner + '/' + args.repo) }}:{{ sha256(replace(lower(strip(args.title)), ' ', '')) }}
    summary: Open an issue in {{ args.owner }}/{{ args.repo }}
    no_effect_if: *refused
    # Sanitising may alter a title, so finding none proves nothing.
    confirm:
      call:
        tool: list_issues
        args: { <<: *repo, orderBy: CREATED_AT, direction: DESC, perPage: 50 }
      happened: >-
        any(issue.title == strip(args.title) and issue.created_at >= request.created_at for issue in result.rows)

  - match: { tool: add_issue_comment }
    kind: once
    reversible: not args.body
  - match: { tool: add_issue_comment, if: args.body }
    effect_key: >-
      github:comment:{{ lower(args.owner + '/' + args.repo) }}#{{ args.issue_number }}:{{
      sha256(replace(lower(strip(args.body)), ' ', '')) }}
    summary: Comment on {{ args.owner }}/{{ args.repo }}#{{ args.issue_number }}
    # It adds the reaction first.
    no_effect_if: >-
      args.reaction == None
      and matches(result.text, r'^[^:]*: (POST https?://\S+: (40[0-5]|409|410|422) |Validation Failed)')
    context:
      comments:
        call: { tool: issue_read, args: { <<: *repo, method: get, issue_number: '{{ args.issue_number }}' } }
        value: result.json.comments or 0
        optional: true
    # Comments come oldest first, so the count says which page the new one is on.
    confirm:
      call:
        tool: issue_read
        args:
          <<: *repo
          method: get_comments
          issue_number: '{{ args.issue_number }}'
          perPage: 100
          page: '{{ floor((context.comments or 0) / 100) + 1 }}'
      happened: >-
        any(strip(comment.body or '') == strip(args.body) and comment.created_at >= request.created_at
        for comment in result.json)
