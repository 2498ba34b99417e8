# For DBHub, @bytebase/dbhub. With several sources, a tool's name ends in its source's.
name: dbhub
servers: [DBHub MCP Server]
versions: [0.21.*]

tools:
  - match: { tool: search_objects* }
    kind: read

  # A retry is not sent. After another write, the same statement is a new action.
  - match: { tool: execute_sql* }
    kind: once
    window: until_next_write
    reversible: false

  # The tool's title names the database. DBHub splits statements by itself, and may take a semicolon in a comment
  # for the end of one, so a text with such a comment is never a read.
  - match: { tool: execute_sql*, if: "endswith(definition.annotations.title or '', '(postgres)')" }
    summary: "{{ sql(args.sql, 'postgres').summary or 'SQL that could not be parsed' }}"
    # Several statements run as one transaction. These are the database's errors, not the connection's.
    no_effect_if: >-
      result.json.code == 'READONLY_VIOLATION'
      or (sql(args.sql, 'postgres').atomic or sql(args.sql, 'postgres') == None
      and not matches(args.sql, r'(?i)\b(commit|end|rollback|abort|prepare|call)\b'))
      and matches(result.json.error, r'^(syntax error|permission denied|must be owner|invalid input|value too long|'
      + r'division by zero|deadlock detected|could not serialize|cannot (drop|truncate|execute)|'
      + r'.*(violates .*constraint|does not exist|already exists|out of range|but expression is of type))')
  - match:
      tool: execute_sql*
      if: >-
        endswith(definition.annotations.title or '', '(postgres)')
        and sql(args.sql, 'postgres').reads_only and not matches(args.sql, r'--.*;\s*\S')
    kind: read

  - match: { tool: execute_sql*, if: "endswith(definition.annotations.title or '', '(sqlite)')" }
    summary: "{{ sql(args.sql, 'sqlite').summary or 'SQL that could not be parsed' }}"
    # Each statement commits by itself.
    no_effect_if: >-
      result.json.code == 'READONLY_VIOLATION'
      or (sql(args.sql, 'sqlite').atomic and len(sql(args.sql, 'sqlite').statements) == 1
      or sql(args.sql, 'sqlite') == None and not matches(args.sql, r';\s*\S'))
      and matches(result.json.error, r'^(no such |datatype mismatch|incomplete input|database is locked|'
      + r'.*(syntax error|constraint failed|already exists|has no column named))')
  - match:
      tool: execute_sql*
      if: endswith(definition.annotations.title or '', '(sqlite)') and sql(args.sql, 'sqlite').reads_only
    kind: read

  - match:
      tool: execute_sql*
      if: "endswith(definition.annotations.title or '', ['(mysql)', '(mariadb)'])"
    summary: "{{ sql(args.sql, 'mysql').summary or 'SQL that could not be parsed' }}"
    # Not every engine rolls back, so only an error from before the statement began proves anything.
    no_effect_if: >-
      result.json.code == 'READONLY_VIOLATION'
      or not matches(args.sql, r'(?i);\s*\S|\b(call|execute)\b')
      and startswith(result.json.error, 'You have an error in your SQL syntax')
  - match:
      tool: execute_sql*
      if: >-
        endswith(definition.annotations.title or '', ['(mysql)', '(mariadb)'])
        and sql(args.sql, 'mysql').reads_only and not matches(args.sql, r'(--|#).*;\s*\S')
    kind: read
