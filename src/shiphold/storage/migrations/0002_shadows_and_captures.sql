CREATE TABLE IF NOT EXISTS shadow_pairs (
    id String CODEC(ZSTD),
    time_us Int64,
    received_us Int64,
    user_id String CODEC(ZSTD),
    tenant_id String CODEC(ZSTD),
    shadow LowCardinality(String),
    route LowCardinality(String),
    model LowCardinality(String),
    config_hash LowCardinality(String),
    status LowCardinality(String),
    reason LowCardinality(String),
    http_status UInt16,
    refused Bool,
    latency_ms Nullable(Float32),
    ttft_ms Nullable(Float32),
    input_tokens Nullable(UInt32),
    cached_tokens Nullable(UInt32),
    output_tokens Nullable(UInt32),
    cost Nullable(Float64),
    live_model LowCardinality(String),
    live_status LowCardinality(String),
    live_experiment LowCardinality(String),
    live_arm LowCardinality(String),
    live_refused Bool,
    live_latency_ms Nullable(Float32),
    live_ttft_ms Nullable(Float32),
    live_input_tokens Nullable(UInt32),
    live_output_tokens Nullable(UInt32),
    live_cost Nullable(Float64),
    user_key UInt64 MATERIALIZED cityHash64(user_id),
    request_key UInt64 MATERIALIZED cityHash64(id),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(received_us))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (shadow, user_key, request_key)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 30;

-- By default ClickHouse looks for expired rows only every four hours.
CREATE TABLE IF NOT EXISTS captures (
    id String,
    time_us Int64,
    received_us Int64,
    user_id String,
    tenant_id String,
    route LowCardinality(String),
    model LowCardinality(String),
    api LowCardinality(String),
    shadow LowCardinality(String),
    prompt String CODEC(ZSTD),
    reply String CODEC(ZSTD),
    expires_us Int64,
    expires DateTime('UTC') MATERIALIZED toDateTime(least(intDiv(expires_us, 1000000), 4294967295), 'UTC'),
    user_key UInt64 MATERIALIZED cityHash64(user_id),
    request_key UInt64 MATERIALIZED cityHash64(id),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(received_us))
) ENGINE = ReplacingMergeTree(precedence)
PARTITION BY toDate(expires, 'UTC')
ORDER BY (route, request_key, shadow)
TTL expires
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 30, merge_with_ttl_timeout = 600;
