# One developer and one coding agent. Edits and local git work run; what cannot be undone asks.
servers:
  - name: files
    command: npx
    args: [-y, '@modelcontextprotocol/server-filesystem', '${PROJECT:-/srv/project}']
    pack: filesystem
  - name: git
    command: npx
    args: [-y, '@cyanheads/git-mcp-server']
    env: { MCP_TRANSPORT_TYPE: stdio, GIT_BASE_DIR: '${PROJECT:-/srv/project}' }
    pack: git

tools:
  - match: { server: files }
    paths: { args: [path, paths, source, destination], allow: ['${PROJECT:-/srv/project}'] }
    refuse:
      - if: >-
          any(glob(lower(normpath(path)), '*/.env*')
          for path in [args.path, args.source, args.destination] + (args.paths or []) if path)
        reason: The .env files hold credentials
  - match: { server: files, tool: write_file }
    refuse:
      - { if: "'AllowAnonymous' in args.content", reason: Endpoints keep their authentication }
  - match: { server: files, tool: edit_file }
    refuse:
      - if: any('AllowAnonymous' in edit.newText for edit in args.edits)
        reason: Endpoints keep their authentication

policies:
  - id: no-force-push
    match: { server: git, tool: git_push, if: args.force or args.forceWithLease }
    effect: deny
    reason: Force-push from your own terminal
  - id: everyday
    match: {}
    effect: allow
    require_approval_if: kind != 'read' and not reversible
