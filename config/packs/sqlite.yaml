# For mcp-server-sqlite-npx. It runs only the first statement of a text.
name: sqlite
servers: [sqlite-manager]
versions: [0.8.*]

tools:
  - match: { tool: [list_tables, describe_table] }
    kind: read

  # A retry is not sent. After another write, the same statement is a new action.
  - match: { tool: [read_query, write_query, create_table] }
    kind: once
    window: until_next_write
    reversible: false
    summary: "{{ sql(args.query, 'sqlite').summary or 'SQL that could not be parsed' }}"
    no_effect_if: >-
      matches(result.text, r'^Error: ((Only )?(SELECT queries|CREATE TABLE statements) are|SQLITE_ERROR: .*syntax error)')
      or sql(args.query, 'sqlite').atomic and matches(result.text, '^Error: SQLITE_(ERROR|CONSTRAINT|MISMATCH|BUSY|READONLY)')

  # `read_query` takes nothing that starts with WITH or PRAGMA, so such reads come through `write_query`.
  - match: { tool: [read_query, write_query], if: "sql(args.query, 'sqlite').reads_only" }
    kind: read
