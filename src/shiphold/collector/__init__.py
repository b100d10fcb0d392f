"""Moves events from the stream into storage."""
