# For @modelcontextprotocol/server-filesystem.
name: filesystem
servers: [secure-filesystem-server]

tools:
  - match: {}
    no_effect_if: >-
      startswith(result.text, ['Access denied', 'Parent directory does not exist', 'ENOENT', 'ENOTDIR',
      'Could not find exact match', 'Destination already exists', 'MCP error -32602: Input validation error'])
    refuse:
      - if: >-
          any(matches(str(path), r'(?i)(^|[/\\])\.countersign([/\\]|$)')
          for path in [args.path, args.source, args.destination] + (args.paths or []))
        reason: The gateway's state folder holds its keys and tokens, and is closed to agents

  - match:
      tool: [list_*, directory_tree, search_files, get_file_info]
    kind: read

  # These show the agent a file, so they are what `pin: seen` remembers.
  - match: { tool: [read_file, read_text_file, read_media_file] }
    kind: read
    target: &file 'file:{{ normpath(args.path) }}'
  - match: { tool: read_multiple_files }
    kind: read
    target: "{{ list('file:' + normpath(path) for path in args.paths) }}"

  - match: { tool: write_file }
    kind: idempotent
    target: *file
    summary: "{{ context.before == None and 'Create' or 'Overwrite' }} {{ args.path }}"
    context: &contents
      before:
        call: &read { tool: read_text_file, args: { path: '{{ args.path }}' } }
        optional: true
        pin: seen
    diff: { before: context.before or '', after: args.content }
    confirm:
      call: *read
      happened: not result.is_error and result.text == args.content
    # The server cannot delete, so a new file stays. Bytes that are not UTF-8 are read as U+FFFD, and are lost.
    undo: &restore
      if: context.before != None and '\ufffd' not in context.before
      call: { tool: write_file, args: { path: '{{ args.path }}', content: '{{ context.before }}' } }

  - match: { tool: edit_file, if: args.dryRun == True }
    kind: read
  # An edit whose new text contains its old text would apply twice.
  - match: { tool: edit_file, if: args.dryRun != True }
    kind: once
    window: until_next_write
    target: *file
    summary: Edit {{ args.path }}
    context: *contents
    diff:
      before: join('\n…\n', list(edit.oldText for edit in args.edits))
      after: join('\n…\n', list(edit.newText for edit in args.edits))
    confirm:
      call: *read
      happened: >-
        not result.is_error and result.text != context.before
        and all(edit.newText in result.text for edit in args.edits)
        and all(edit.oldText in edit.newText or edit.oldText not in result.text for edit in args.edits)
    undo: *restore

  # The server never moves onto something that exists, so neither the move nor its undo loses anything.
  - match: { tool: move_file }
    kind: once
    window: 0s
    target: ['file:{{ normpath(args.source) }}', 'file:{{ normpath(args.destination) }}']
    summary: Move {{ args.source }} to {{ args.destination }}
    undo:
      call: { tool: move_file, args: { source: '{{ args.destination }}', destination: '{{ args.source }}' } }

  - match: { tool: create_directory }
    kind: idempotent
    reversible: true
    summary: Create the folder {{ args.path }}

  # Other programs run or obey these files, and putting the bytes back does not take that back.
  - match:
      tool: [write_file, edit_file, move_file]
      if: >-
        any(matches(normpath(replace(path, '\\', '/')),
        r'(?i)(^|/)(\.[^/]+$|countersign\.yaml$|\.(git|github|husky|ssh|aws|claude|cursor|vscode)/)')
        for path in [args.path, args.source, args.destination] if path != None)
    reversible: false
