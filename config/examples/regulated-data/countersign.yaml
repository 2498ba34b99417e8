# An analyst's agent on patient records. Risk decides who is asked, and a deletion waits 30 days in quarantine.
servers:
  - { name: records, base_url: '${RECORDS_URL}', pack: none }

agents:
  - { name: analyst-bot, token: '${ANALYST_BOT_TOKEN}', env: prod }
approvers:
  - { name: dev-2, token: '${DEV_2_TOKEN}', roles: [privacy] }
  - { name: dev-3, token: '${DEV_3_TOKEN}', roles: [privacy] }
approvals: { roles: [privacy] }
retention: { payloads: 90d }

tools:
  - { match: { server: records }, redact: [patient_name, national_id, birth_date] }
  - { match: { server: records, tool: query }, kind: read }
  - { match: { server: records, tool: run_sql }, hide: true }
  - match: { server: records, tool: export }
    summary: Export {{ args.rows }} rows of {{ join(', ', args.columns) }} to {{ args.to }}
    refuse:
      - if: not matches(args.to, '^s3://example-research/[a-z0-9_/-]+$')
        reason: Exports go only to the research bucket
  - match: { server: records, tool: delete }
    target: 'record:{{ args.key }}'
    instead: { tool: move, args: { from: '{{ args.key }}', to: 'quarantine/{{ request.id }}' } }
    undo:
      call: { tool: move, args: { from: 'quarantine/{{ request.id }}', to: '{{ args.key }}' } }
      within: 30d
      afterwards: { tool: delete, args: { key: 'quarantine/{{ request.id }}' } }

risk:
  modes: { safe: { score: 0 }, review: { score: 40 }, danger: { score: 80 } }
  vars:
    identifying: any(lower(column) in ['patient_name', 'national_id', 'birth_date', '*'] for column in args.columns)
  rules:
    - name: size
      when: { tool: [query, export] }
      score_expr: 10 * log(max(rows, 1), 10)
    - name: identifying-columns
      when: { tool: [query, export], if: identifying }
      score_expr: score + 40
      reason: The columns identify people
    - name: leaves-the-system
      when: { tool: export, env: prod }
      score_expr: score + 20
      reason: Production data leaves the system
  set_mode_by_score: { danger: score >= 80, review: score >= 40 }

policies:
  - id: dangerous
    match: { if: risk.mode == 'danger' }
    effect: pending
    deny: risk.score >= 100
    approvals: { quorum: 2 }
  - id: reading
    match: { tool: [query, export] }
    effect: allow
    require_approval_if: risk.mode == 'review'
  - id: changes
    match: {}
    effect: allow
    require_approval_if: not reversible

budgets:
  - { id: exported-rows, match: { tool: export }, sum: args.rows, limit: 250000, per: 7d }
