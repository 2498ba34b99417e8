# For Supabase's server, @supabase/mcp-server-supabase.
name: supabase
servers: [supabase]
versions: [0.13.*]

tools:
  - match: { tool: [get_*, list_*, search_docs, query_logs, generate_typescript_types, confirm_cost] }
    kind: read

  # A retry is not sent. After another write, the same statement is a new action.
  - match: { tool: [execute_sql, apply_migration] }
    kind: once
    window: until_next_write
    reversible: false
    summary: >-
      {{ tool == 'apply_migration' and 'Migration ' + args.name + ': ' or '' }}{{
      sql(args.query, 'postgres').summary or 'SQL that could not be parsed' }}{{
      args.project_id and ' in ' + args.project_id or '' }}
    # The text runs as one transaction. These classes of SQLSTATE are bad data, a constraint, a dependency, a
    # deadlock, and bad or forbidden SQL.
    no_effect_if: >-
      (sql(args.query, 'postgres').atomic or sql(args.query, 'postgres') == None
      and not matches(args.query, r'(?i)\b(commit|end|rollback|abort|prepare|call)\b'))
      and matches(result.json.error.message, r'^[^:]*: ERROR: +(22...|23...|2BP01|40001|40P01|42...):')
  - match: { tool: execute_sql, if: "sql(args.query, 'postgres').reads_only" }
    kind: read

  # Each of these is billed.
  - match: { tool: [create_project, create_branch] }
    kind: once
    window: until_next_write
    reversible: false
    summary: Create the {{ split(tool, '_')[1] }} {{ args.name }}

  # The same arguments act on a project or a branch that has moved on since, so a repeat is asked about again.
  - match:
      tool:
        - pause_project
        - restore_project
        - deploy_edge_function
        - create_edge_function_secret
        - update_storage_config
        - delete_branch
        - merge_branch
        - reset_branch
        - rebase_branch
    kind: once
    window: 0s
    reversible: false
  - match: { tool: merge_branch }
    summary: Merge the migrations and functions of the branch {{ args.branch_id }} into production
  - match: { tool: reset_branch }
    summary: Reset the branch {{ args.branch_id }}, which loses its data
