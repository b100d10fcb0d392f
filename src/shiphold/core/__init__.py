"""Config, events, assignment, routing state and the clock. No network."""
