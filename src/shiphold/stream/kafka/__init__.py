"""The transport between machines, and the only importer of kafka-python."""
