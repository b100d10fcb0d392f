"""Starts processes: everything on one machine, or one role at a time."""
