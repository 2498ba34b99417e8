tests:
  - name: a small anonymous query runs
    input: &query { agent: analyst-bot, server: records, tool: query, args: { columns: [ward], rows: 100 } }
    expect: allow
  - name: a large one asks
    input: { <<: *query, args: { columns: [ward], rows: 50000 } }
    expect: pending
    policy_id: reading
  - name: one identifying row asks
    input: { <<: *query, args: { columns: [National_ID], rows: 1 } }
    expect: pending
  - name: a query that does not say its size asks
    input: { <<: *query, args: { columns: [ward] } }
    expect: pending
  - name: an identifying export needs two people
    input:
      <<: *query
      tool: export
      args: &export { columns: [birth_date], rows: 500, to: 's3://example-research/cohort-7' }
    expect: pending
    policy_id: dangerous
  - name: a mass export is denied
    input: { <<: *query, tool: export, args: { <<: *export, rows: 100000 } }
    expect: deny
    policy_id: dangerous
  - name: another bucket is refused
    input: { <<: *query, tool: export, args: { <<: *export, to: 's3://example-research-copy/x' } }
    expect: deny
    reason: research bucket
  - name: a deletion goes to quarantine, so it runs
    input: { <<: *query, tool: delete, args: { key: visit-19 } }
    expect: allow
  - name: raw SQL is not offered
    input: { <<: *query, tool: run_sql, args: { sql: select 1 } }
    expect: deny
