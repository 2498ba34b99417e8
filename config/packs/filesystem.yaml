# For @modelcontextprotocol/server-filesystem.
name: filesystem
servers: [secure-filesystem-server]
versions: [0.2.*]

tools:
  - match: {}
    no_effect_if: >-
      startswith(result.text, ['Access denied', 'Parent directory does not exist', 'ENOENT', 'ENOTDIR',
      'Could not find exact match', 'Destination already exists', 'MCP error -32602: Input validation error'])
    files: { args: [path, paths, source, destination] }
    # By name too: a server in a container sees the folder at another path.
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
    snapshot: &copy { paths: '{{ args.path }}' }
    why_ask: "It {{ context.before == None and 'creates' or 'overwrites' }} {{ args.path }}."
    diff: { before: context.before or '', after: args.content }
    confirm:
      call: *read
      happened: not result.is_error and result.text == args.content
    # The server cannot delete, and reads bytes that are not UTF-8 as U+FFFD. Those cases are left to the snapshot.
    undo: &restore
      if: context.before != None and '\ufffd' not in context.before
      call: { tool: write_file, args: { path: '{{ args.path }}', content: '{{ context.before }}' } }

  - match: { tool: edit_file, if: args.dryRun == True }
    kind: read
  # An edit whose new text contains its old text would apply twice.
  - match: { tool: edit_file, if: args.dryRun != True }
    kind: once
    window: until_changed
    target: *file
    summary: Edit {{ args.path }}
    context: *contents
    snapshot: *copy
    why_ask: It changes {{ args.path }}.
    diff:
      within: replace(context.before or '', '\r\n', '\n')
      before: list(replace(edit.oldText, '\r\n', '\n') for edit in args.edits)
      after: list(replace(edit.newText, '\r\n', '\n') for edit in args.edits)
    confirm:
      call: *read
      happened: >-
        not result.is_error and result.text != context.before
        and all(edit.newText in result.text for edit in args.edits)
        and all(edit.oldText in edit.newText or edit.oldText not in result.text for edit in args.edits)
    undo: *restore

  - match: { tool: move_file }
    kind: once
    window: 0s
    target: ['file:{{ normpath(args.source) }}', 'file:{{ normpath(args.destination) }}']
    summary: Move {{ args.source }} to {{ args.destination }}
    files: { args: [source, destination], recursive: true }
    snapshot: { paths: ['{{ args.source }}', '{{ args.destination }}'] }
    why_ask: It moves {{ args.source }}{{ on_disk.links and ' through a link' or '' }}.
    # The pins also let the undo know the file again: a small one by its text, anything else by its times.
    context:
      small:
        call: { tool: get_file_info, args: { path: '{{ args.source }}' } }
        value: "matches(result.text, r'^size: \\d{1,6}\\n') and 'isFile: true' in result.text"
        optional: true
      destination:
        call: { tool: get_file_info, args: { path: '{{ args.destination }}' } }
        value: capture(result.text, context.small and '^(.*)' or r'^(.*\n.*\n.*)')
        optional: true
        pin: true
      destination_text:
        # A folder cannot be read, so "." gives None at no cost.
        call: { tool: read_text_file, args: { path: "{{ context.small and args.destination or '.' }}" } }
        optional: true
        pin: true
    # Version 2026.7.10 of the server would overwrite it.
    refuse:
      - if: context.destination != None
        reason: Something is already at the destination, and a move would overwrite it
    undo:
      # Given a symlink, the server moves the file behind it, and cannot move that back.
      if: not on_disk.links
      call: { tool: move_file, args: { source: '{{ args.destination }}', destination: '{{ args.source }}' } }

  - match: { tool: move_file, if: on_disk.links }
    snapshot: false

  - match: { tool: create_directory }
    kind: idempotent
    reversible: true
    summary: Create the folder {{ args.path }}
    snapshot: *copy

  # Other programs run or obey these files, and putting the bytes back does not take that back. Of the files whose
  # names start with a dot, only those that are known to hold neither code nor credentials are left out.
  - match:
      tool: [write_file, edit_file, move_file]
      if: >-
        any(matches(path, r'(?i)(^|/)(countersign\.yaml$|\.(git|github|husky|ssh|aws|claude|codex|gemini|cursor|vscode)/)')
        or matches(path, r'(^|/)\.[^/]+$') and not matches(path,
        r'(?i)(^|/)\.((git|docker|npm|prettier|eslint|stylelint|helm|vercel|gcloud)ignore|editorconfig|(git)?keep|mailmap|nojekyll|nvmrc|(node|python|ruby|java)-version|browserslistrc|clang-(format|tidy)|flake8|coveragerc|(prettier|eslint|stylelint)rc(\.(json|ya?ml|toml))?|(markdownlint|yamllint|rustfmt|ruff)(\.(jsonc?|ya?ml|toml))?|env\.(example|sample|template))$')
        for path in list(normpath(replace(each, '\\', '/')) for each in on_disk.paths))
    reversible: false
    why_ask: >-
      Other programs may run {{ args.path or args.source + ' or ' + args.destination }}, or take credentials from it,
      and putting its bytes back would not take that back.
