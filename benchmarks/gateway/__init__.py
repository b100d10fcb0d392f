"""Benchmarks of the router, on Linux. They need `nginx` (with its echo module) and `wrk`."""
