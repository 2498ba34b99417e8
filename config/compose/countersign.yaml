# yaml-language-server: $schema=../countersign.schema.json
# The config of the gateway and the worker in docker-compose.yml. Put your own servers, people and policies here.

listen: 0.0.0.0:8788
public_url: http://127.0.0.1:8788
state: /var/lib/countersign
ledger: postgres://countersign@postgres:5432/countersign # the password is in PGPASSWORD

temporal:
  address: temporal:7233
  namespace: countersign
  ui_url: http://127.0.0.1:8233

servers:
  - name: files
    command: node
    args: [/app/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js, /srv/files]

agents:
  - { name: ci-bot, token: '${AGENT_TOKEN}' }

approvers:
  - { name: admin, token: '${APPROVER_TOKEN}' }
