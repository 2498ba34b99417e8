tests:
  - name: reading runs anywhere
    input: { agent: triage-bot, server: github, tool: list_issues, args: { owner: another-org, repo: app } }
    expect: allow
  - name: a comment runs
    input:
      agent: triage-bot
      server: github
      tool: add_issue_comment
      args: { owner: Example-Org, repo: app, issue_number: 7, body: Reproduced }
      context: { comments: 2 }
    expect: allow
    policy_id: talk
  - name: a comment elsewhere is denied
    input:
      agent: triage-bot
      server: github
      tool: add_issue_comment
      args: { owner: another-org, repo: app, issue_number: 7, body: Reproduced }
      context: { comments: 2 }
    expect: deny
    policy_id: other-organisations
  - name: triage cannot make branches
    input:
      agent: triage-bot
      server: github
      tool: create_branch
      args: &branch { owner: example-org, repo: app, branch: agent/fix }
    expect: deny
    policy_id: triage-only-talks
  - name: an agent's own branch runs
    input: { agent: ci-bot, server: github, tool: create_branch, args: *branch }
    expect: allow
  - name: any other branch is denied
    input: { agent: ci-bot, server: github, tool: create_branch, args: { <<: *branch, branch: release } }
    expect: deny
    policy_id: agent-branches
  - name: a merge asks a maintainer
    input:
      agent: ci-bot
      server: github
      tool: merge_pull_request
      args: { owner: example-org, repo: app, pullNumber: 12 }
      context: { head: 1a2b3c, base: main, base_sha: 4d5e6f, state: open }
    expect: pending
    policy_id: merges
  - name: repositories cannot be deleted
    input: { agent: ci-bot, server: github, tool: delete_repository, args: { owner: example-org, repo: app } }
    expect: deny
    reason: not available
