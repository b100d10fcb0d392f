"""ClickHouse: schema, migrations and queries."""
