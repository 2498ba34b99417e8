# A gateway and a worker, on PostgreSQL and a Temporal server that stores its data there too.
# No secret has a default. Make them once, then start:
#
#   for name in POSTGRES_PASSWORD LEDGER_PASSWORD TEMPORAL_DB_PASSWORD AGENT_TOKEN APPROVER_TOKEN; do
#     echo "$name=$(openssl rand -hex 24)"
#   done > .env
#   docker compose up --build --detach
#
# The gateway is then at http://127.0.0.1:8788, and the Temporal UI at http://127.0.0.1:8233.
name: countersign

x-often: &often
  interval: 5s
  timeout: 5s
  start_period: 60s

x-countersign: &countersign
  build: .
  init: true
  restart: unless-stopped
  # Longer than the upstream timeout, so that a write that was sent can finish.
  stop_grace_period: 6m
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  healthcheck:
    <<: *often
    test: [CMD, node, -e, "fetch('http://127.0.0.1:8788/readyz').then((r) => process.exit(r.ok ? 0 : 1))"]
  environment:
    PGPASSWORD: ${LEDGER_PASSWORD:?see the top of docker-compose.yml}
    AGENT_TOKEN: ${AGENT_TOKEN:?see the top of docker-compose.yml}
    APPROVER_TOKEN: ${APPROVER_TOKEN:?see the top of docker-compose.yml}
  volumes:
    # The folder, since a mounted file stays the old one when an editor saves by renaming.
    - ./config/compose:/etc/countersign:ro
    # Holds the signing key, which every node must share.
    - state:/var/lib/countersign
    - files:/srv/files

x-temporal-tools: &temporal-tools
  image: temporalio/admin-tools:1.31.0
  entrypoint: [/bin/sh, /set-up-temporal.sh]
  volumes:
    - ./config/compose-services/set-up-temporal.sh:/set-up-temporal.sh:ro

services:
  gateway:
    <<: *countersign
    ports: ['127.0.0.1:8788:8788']
    depends_on:
      postgres: { condition: service_healthy }
      temporal-namespace: { condition: service_completed_successfully }

  worker:
    <<: *countersign
    command: [worker, --health-host, 0.0.0.0, --health-port, '8788']
    depends_on:
      gateway: { condition: service_healthy }

  postgres:
    image: postgres:16.11-bookworm
    restart: unless-stopped
    shm_size: 256mb
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see the top of docker-compose.yml}
      LEDGER_PASSWORD: ${LEDGER_PASSWORD:?see the top of docker-compose.yml}
      TEMPORAL_DB_PASSWORD: ${TEMPORAL_DB_PASSWORD:?see the top of docker-compose.yml}
    volumes:
      - ./config/compose-services/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *often
      # Over TCP, because the server that runs databases.sql listens on its socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]

  temporal-schema:
    <<: *temporal-tools
    command: [schema]
    environment:
      SQL_PASSWORD: ${TEMPORAL_DB_PASSWORD:?see the top of docker-compose.yml}
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_DB_PASSWORD:?see the top of docker-compose.yml}
      BIND_ON_IP: 0.0.0.0
      # Fixed for good at the first start.
      NUM_HISTORY_SHARDS: 32
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/config/dynamicconfig/countersign.yaml
      LOG_LEVEL: warn
    volumes:
      - ./config/compose-services/temporal-tuning.yaml:/etc/temporal/config/dynamicconfig/countersign.yaml:ro
    healthcheck:
      <<: *often
      test: [CMD, nc, -z, 127.0.0.1, '7233']
    depends_on:
      temporal-schema: { condition: service_completed_successfully }

  temporal-namespace:
    <<: *temporal-tools
    command: [namespace]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    depends_on:
      temporal: { condition: service_healthy }

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    # It has no sign-in, so it is for this machine alone, and only shows.
    ports: ['127.0.0.1:8233:8080']
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DEFAULT_NAMESPACE: countersign
      TEMPORAL_DISABLE_WRITE_ACTIONS: 'true'
    healthcheck:
      <<: *often
      test: [CMD, nc, -z, 127.0.0.1, '8080']
    depends_on:
      temporal: { condition: service_healthy }

volumes:
  state:
  files:
  postgres:
