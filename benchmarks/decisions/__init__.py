"""Simulations that run the product's own decision code, with arrays in the place of ClickHouse."""
