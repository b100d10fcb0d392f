"""Benchmarks of the way from the spool to ClickHouse, on Linux."""
