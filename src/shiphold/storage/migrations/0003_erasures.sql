-- Digests of the user and request ids that `shiphold forget` erased.
CREATE TABLE IF NOT EXISTS erasures (
    digest UInt64,
    time_us Int64
) ENGINE = MergeTree
ORDER BY digest
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;
