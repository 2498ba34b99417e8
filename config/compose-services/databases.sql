-- Run by psql at PostgreSQL's first start. Temporal's role cannot reach the ledger, nor the other way round.
\getenv ledger_password LEDGER_PASSWORD
\getenv temporal_password TEMPORAL_DB_PASSWORD

create role countersign login password :'ledger_password';
create role temporal login password :'temporal_password';

create database countersign owner countersign;
create database temporal owner temporal;
create database temporal_visibility owner temporal;

revoke connect on database countersign, temporal, temporal_visibility from public;
