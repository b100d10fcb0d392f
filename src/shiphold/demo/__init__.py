"""A simulated week of traffic through the real product."""
