"""Readouts as people and Prometheus see them."""
