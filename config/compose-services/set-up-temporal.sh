#!/bin/sh
# The two one-time steps of docker-compose.yml. Both are safe to run again, and `schema` also upgrades.
set -eu

migrate() {
  tool="temporal-sql-tool --plugin postgres12 --endpoint postgres --port 5432 --user temporal --database $1"
  $tool setup-schema --version 0.0
  $tool update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$2/versioned"
}

case "$1" in
schema)
  migrate temporal temporal
  migrate temporal_visibility visibility
  ;;
namespace)
  # The port opens before the server is ready, and a new namespace takes a moment to reach all of it.
  for _ in $(seq 60); do
    temporal workflow count --namespace countersign && exit 0
    temporal operator namespace create --namespace countersign --retention 72h || true
    sleep 2
  done
  exit 1
  ;;
esac
