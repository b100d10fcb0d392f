"""Readouts, decisions, the ledger, the scheduler and the admin API."""
