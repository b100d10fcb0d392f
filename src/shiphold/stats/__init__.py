"""Pure functions on moments."""
