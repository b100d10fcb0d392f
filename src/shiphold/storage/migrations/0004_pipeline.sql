-- Records that could not be stored as events. The id is a digest, so a redelivery is the same row.
CREATE TABLE IF NOT EXISTS dead_letters (
    id String,
    time_us Int64,
    origin String,
    schema Nullable(String),
    reason String,
    record_base64 String CODEC(ZSTD)
) ENGINE = ReplacingMergeTree
ORDER BY id
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 30;

-- Records that Kafka deleted before a collector read them.
CREATE TABLE IF NOT EXISTS expired (
    source String,
    events UInt64,
    time_us Int64
) ENGINE = MergeTree
ORDER BY source
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- One row, whose id the ledger also holds.
CREATE TABLE IF NOT EXISTS store (id String) ENGINE = MergeTree
ORDER BY id
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;
