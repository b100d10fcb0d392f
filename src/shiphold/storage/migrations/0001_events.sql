-- Each table keeps one row per sorting key when read with FINAL, and no key holds a time, so a
-- redelivery or a later retry is the same row. `precedence` keeps the copy that arrived first.
-- Inserts and merges are synced, because the spool is deleted once an insert returns.

CREATE TABLE IF NOT EXISTS interactions (
    id String CODEC(ZSTD),
    time_us Int64,
    received_us Int64,
    user_id String CODEC(ZSTD),
    tenant_id String CODEC(ZSTD),
    route LowCardinality(String),
    model LowCardinality(String),
    config_hash LowCardinality(String),
    status LowCardinality(String),
    experiment LowCardinality(String),
    arm LowCardinality(String),
    bucket UInt16,
    forced Bool,
    attributes Map(LowCardinality(String), String),
    api LowCardinality(String),
    streamed Bool,
    http_status UInt16,
    error LowCardinality(String),
    refused Bool,
    latency_ms Nullable(Float32),
    ttft_ms Nullable(Float32),
    input_tokens Nullable(UInt32),
    cached_tokens Nullable(UInt32),
    output_tokens Nullable(UInt32),
    cost Nullable(Float64),
    billable Bool DEFAULT true,
    user_key UInt64 MATERIALIZED cityHash64(user_id),
    tenant_key UInt64 MATERIALIZED cityHash64(tenant_id),
    request_key UInt64 MATERIALIZED cityHash64(id),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(received_us))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (route, experiment, user_key, request_key)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 30;

CREATE TABLE IF NOT EXISTS outcomes (
    id String CODEC(ZSTD),
    time_us Int64,
    received_us Int64,
    user_id String CODEC(ZSTD),
    tenant_id String CODEC(ZSTD),
    request_id String CODEC(ZSTD),
    name LowCardinality(String),
    value Float64,
    user_key UInt64 MATERIALIZED cityHash64(user_id),
    tenant_key UInt64 MATERIALIZED cityHash64(tenant_id),
    request_key UInt64 MATERIALIZED cityHash64(request_id),
    outcome_key UInt64 MATERIALIZED cityHash64(tenant_id, request_id, id),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(received_us))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (name, user_key, outcome_key)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 30;
