# A team's agents on GitHub. Talk runs within a budget, and a merge needs a maintainer who is not the owner.
servers:
  - name: github
    base_url: https://api.githubcopilot.com/mcp/
    headers: { Authorization: 'Bearer ${GITHUB_TOKEN}' }
    pack: github

agents:
  - { name: ci-bot, token: '${CI_BOT_TOKEN}', owner: dev-1 }
  - { name: triage-bot, token: '${TRIAGE_BOT_TOKEN}', owner: dev-2 }
approvers:
  - { name: dev-1, token: '${DEV_1_TOKEN}', roles: [maintainer] }
  - { name: dev-2, token: '${DEV_2_TOKEN}', roles: [maintainer] }
  - { name: dev-3, token: '${DEV_3_TOKEN}', roles: [lead] }

tools:
  - match: { server: github, tool: [delete_repository, create_repository, fork_repository] }
    hide: true

policies:
  - id: reads
    match: { if: kind == 'read' }
    effect: allow
  - id: other-organisations
    match: { if: "lower(args.owner or '') != 'example-org'" }
    effect: deny
    reason: Agents write only to example-org
  - id: talk
    match: { tool: [add_issue_comment, issue_write] }
    effect: allow
  - id: triage-only-talks
    match: { agent: triage-bot }
    effect: deny
    reason: triage-bot works on issues only
  - id: merges
    match: { tool: merge_pull_request }
    effect: pending
    approvals: { roles: [maintainer], not_owner: true, expires: 8h, escalate: { after: 1h, roles: [lead] } }
  - id: agent-branches
    match: { tool: [create_branch, push_files, create_or_update_file, delete_file] }
    effect: allow
    deny: not startswith(args.branch, 'agent/')
    reason: Agents write to branches under agent/, and open a pull request
  - id: all-else
    match: {}
    effect: allow
    require_approval_if: not reversible
    approvals: { roles: [owner, maintainer] }

budgets:
  - id: talk
    match: { tool: [add_issue_comment, issue_write] }
    limit: 30
    per: 1h
    each: agent
    over: pending
