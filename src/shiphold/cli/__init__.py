"""The `shiphold` command."""
