"""How events travel from a router to a collector."""
