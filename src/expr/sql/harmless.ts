// Built-in functions that change nothing. Any other may write, so a SELECT that calls one is not a read.
import { namesIn } from './statement.js';

export const POSTGRES_FUNCTIONS = namesIn(`
  abbrev abs acos age any_value array_agg array_append array_cat array_dims array_fill array_length
  array_lower array_ndims array_position array_positions array_prepend array_remove array_replace
  array_to_json array_to_string array_upper ascii asin atan atan2 avg bit_and bit_count bit_length bit_or
  bit_xor bool_and bool_or broadcast btrim cardinality cbrt ceil ceiling char_length character_length chr
  clock_timestamp col_description concat concat_ws convert_from convert_to corr cos cosh cot count covar_pop
  covar_samp cume_dist current_database current_schema current_schemas current_setting date date_bin
  date_part date_trunc daterange decode degrees dense_rank div encode enum_first enum_last enum_range every
  exp extract factorial family first_value floor format format_type gcd gen_random_uuid generate_series
  generate_subscripts get_bit get_byte has_any_column_privilege has_column_privilege has_database_privilege
  has_function_privilege has_schema_privilege has_sequence_privilege has_table_privilege host
  inet_client_addr inet_server_addr inet_server_port initcap int4range int8range is_normalized isempty
  isfinite json_agg json_array_elements json_array_elements_text json_array_length json_build_array
  json_build_object json_each json_each_text json_extract_path json_extract_path_text json_object
  json_object_agg json_object_keys json_populate_record json_populate_recordset json_strip_nulls
  json_to_record json_to_recordset json_typeof jsonb_agg jsonb_array_elements jsonb_array_elements_text
  jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text jsonb_exists
  jsonb_extract_path jsonb_extract_path_text jsonb_insert jsonb_object jsonb_object_agg jsonb_object_keys
  jsonb_path_exists jsonb_path_match jsonb_path_query jsonb_path_query_array jsonb_path_query_first
  jsonb_populate_record jsonb_populate_recordset jsonb_pretty jsonb_set jsonb_strip_nulls jsonb_to_record
  jsonb_to_recordset jsonb_typeof justify_days justify_hours justify_interval lag last_value lcm lead left
  length like_escape ln log log10 lower lower_inc lower_inf lpad ltrim make_date make_interval make_time
  make_timestamp make_timestamptz masklen max md5 min mod mode netmask network normalize now nth_value ntile
  num_nonnulls num_nulls numrange obj_description octet_length overlaps overlay percent_rank percentile_cont
  percentile_disc pg_backend_pid pg_blocking_pids pg_collation_for pg_column_size pg_current_wal_lsn
  pg_database_size pg_encoding_to_char pg_function_is_visible pg_get_constraintdef pg_get_expr
  pg_get_function_arguments pg_get_function_identity_arguments pg_get_function_result pg_get_functiondef
  pg_get_indexdef pg_get_partkeydef pg_get_ruledef pg_get_serial_sequence pg_get_triggerdef pg_get_userbyid
  pg_get_viewdef pg_has_role pg_indexes_size pg_is_in_recovery pg_last_wal_receive_lsn
  pg_last_wal_replay_lsn pg_last_xact_replay_timestamp pg_partition_tree pg_postmaster_start_time
  pg_relation_size pg_size_bytes pg_size_pretty pg_table_is_visible pg_table_size pg_total_relation_size
  pg_type_is_visible pg_typeof pg_wal_lsn_diff phraseto_tsquery pi plainto_tsquery point position pow power
  quote_ident quote_literal quote_nullable radians random range_agg range_merge rank regexp_count
  regexp_instr regexp_like regexp_match regexp_matches regexp_replace regexp_split_to_array
  regexp_split_to_table regexp_substr regr_count regr_intercept regr_r2 regr_slope repeat replace reverse
  right round row_number row_to_json rpad rtrim scale setweight sha224 sha256 sha384 sha512
  shobj_description sign similar_to_escape sin sinh split_part sqrt starts_with statement_timestamp stddev
  stddev_pop stddev_samp string_agg string_to_array string_to_table strpos substr substring sum tan tanh
  text timeofday timezone to_char to_date to_hex to_json to_jsonb to_number to_regclass to_regtype
  to_timestamp to_tsquery to_tsvector transaction_timestamp translate trim_scale trunc ts_headline ts_rank
  ts_rank_cd tsrange tstzrange unnest upper upper_inc upper_inf var_pop var_samp variance version
  websearch_to_tsquery width_bucket xpath
`);

export const MYSQL_FUNCTIONS = namesIn(`
  abs acos adddate addtime any_value ascii asin atan atan2 avg bin bin_to_uuid bit_and bit_count bit_length
  bit_or bit_xor ceil ceiling char char_length character_length charset coalesce collation concat concat_ws
  connection_id conv convert_tz cos cot count crc32 cume_dist curdate current_date current_time
  current_timestamp current_user curtime database date date_add date_format date_sub datediff day dayname
  dayofmonth dayofweek dayofyear degrees dense_rank elt exp field find_in_set first_value floor format
  from_base64 from_days from_unixtime greatest group_concat grouping hex hour if ifnull inet_aton inet_ntoa
  instr isnull json_array json_arrayagg json_contains json_contains_path json_extract json_keys json_length
  json_object json_objectagg json_overlaps json_pretty json_quote json_search json_type json_unquote
  json_valid json_value lag last_day last_value lcase lead least left length ln localtime localtimestamp
  locate log log10 log2 lower lpad ltrim makedate max md5 microsecond mid min minute mod month monthname now
  nth_value ntile nullif octet_length percent_rank pi pow power quarter quote radians rand rank regexp_instr
  regexp_like regexp_replace regexp_substr repeat replace reverse right round row_number rpad rtrim schema
  sec_to_time second sha1 sha2 sign sin space sqrt std stddev stddev_pop stddev_samp str_to_date strcmp
  subdate substr substring substring_index subtime sum sysdate tan time time_format time_to_sec timediff
  timestamp timestampadd timestampdiff to_base64 to_days truncate ucase unhex unix_timestamp upper user
  utc_date utc_time utc_timestamp uuid uuid_to_bin var_pop var_samp variance version week weekday weekofyear
  year yearweek
`);

export const SQLITE_FUNCTIONS = namesIn(`
  abs acos asin atan atan2 avg bm25 ceil ceiling changes char coalesce concat concat_ws cos cosh count
  cume_dist date datetime degrees dense_rank exp first_value floor format glob group_concat hex highlight if
  ifnull iif instr json json_array json_array_length json_each json_error_position json_extract
  json_group_array json_group_object json_insert json_object json_patch json_pretty json_quote json_remove
  json_replace json_set json_tree json_type json_valid jsonb jsonb_extract julianday lag last_insert_rowid
  last_value lead length like likelihood likely ln log log10 log2 lower ltrim max min mod nth_value ntile
  nullif octet_length percent_rank pi pow power printf quote radians random randomblob rank replace round
  row_number rtrim sign sin sinh snippet sqlite_source_id sqlite_version sqrt strftime string_agg substr
  substring sum tan tanh time timediff total total_changes trim trunc typeof unhex unicode unixepoch
  unlikely upper zeroblob
`);

/** Their argument says what to look at. */
export const SQLITE_LISTING_PRAGMAS = namesIn(`
  collation_list compile_options database_list foreign_key_check foreign_key_list function_list index_info
  index_list index_xinfo integrity_check module_list pragma_list quick_check table_info table_list
  table_xinfo
`);

/** These read with no argument, and write with one. */
export const SQLITE_SETTING_PRAGMAS = namesIn(`
  application_id auto_vacuum busy_timeout cache_size data_version encoding foreign_keys freelist_count
  journal_mode page_count page_size schema_version synchronous user_version
`);
