# For Notion's server, @notionhq/notion-mcp-server. Its handshake says 1.0.0 whatever its version.
name: notion
servers: [Notion API]

tools:
  # The server hands on Notion's errors as ordinary results. A 4xx is a refusal, but a conflict may come midway.
  - match: { tool: API-* }
    error_if: result.json.object == 'error' or result.json.status == 'error'
    no_effect_if: result.json.status in [400, 401, 403, 404, 429]

  - match:
      tool:
        [
          API-get-*,
          API-retrieve-*,
          API-list-*,
          API-post-search,
          API-query-data-source,
          API-post-database-query,
        ]
    kind: read

  # What only adds. A retry is not sent; after another write, the same call is a new action.
  - match:
      { tool: [API-post-page, API-patch-block-children, API-create-a-data-source, API-create-a-database] }
    kind: once
    window: until_next_write
    reversible: true
  - match: { tool: API-post-page }
    undo: { call: { tool: API-patch-page, args: { page_id: '{{ result.json.id }}', in_trash: true } } }

  # It notifies people, and no tool takes it back.
  - match: { tool: API-create-a-comment }
    kind: once
    reversible: false

  # What replaces content, hides it, or changes who may see it.
  - match:
      tool:
        - API-patch-page
        - API-move-page
        - API-update-a-block
        - API-delete-a-block
        - API-update-a-data-source
        - API-update-a-database
    kind: idempotent
    reversible: false
  # A page's URL holds its title.
  - match: { tool: [API-patch-page, API-move-page] }
    summary: >-
      {{ tool == 'API-move-page' and 'Move' or (args.in_trash or args.archived) and 'Trash' or 'Change' }}
      the page {{ context.url or args.page_id }}
    context:
      url:
        call: { tool: API-retrieve-a-page, args: { page_id: '{{ args.page_id }}' } }
        value: result.json.url
  - match: { tool: API-delete-a-block }
    summary: Trash the block {{ args.block_id }}, with all that is in it
  # Taking something out of the trash.
  - match: { tool: [API-patch-page, API-update-a-block] }
    reversible: >-
      False in [args.in_trash, args.archived] and not args.in_trash and not args.archived
      and all(name in ['page_id', 'block_id', 'in_trash', 'archived'] for name in args)

  - match: { tool: API-update-page-markdown }
    kind: once
    window: until_changed
    reversible: args.type == 'insert_content'
    summary: Edit the page {{ args.page_id }} ({{ replace(args.type, '_', ' ') }})
    context:
      before:
        call: { tool: API-retrieve-page-markdown, args: { page_id: '{{ args.page_id }}' } }
        value: result.json.markdown
        pin: true
  - match: { tool: API-update-page-markdown, if: args.type == 'replace_content' }
    diff: { before: context.before, after: args.replace_content.new_str }
