# yaml-language-server: $schema=countersign.schema.json
# What `npm start` runs: the real filesystem server, on the folder config/scratch.
# With no `policies`, reads and calls that can be undone run at once, and all else waits for a person.
# With no `agents`, only this machine may call. docs/reference/config-keys.md describes every key.

listen: ${COUNTERSIGN_LISTEN:-127.0.0.1:8788}
state: ${COUNTERSIGN_STATE:-../.countersign}

servers:
  - name: files
    command: node
    args: [../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js, scratch]
