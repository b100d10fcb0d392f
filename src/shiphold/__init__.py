"""A/B tests and shadow traffic for model changes, ending in Ship or Hold."""
