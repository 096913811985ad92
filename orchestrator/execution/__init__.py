"""Runs attempts on one device. Only `actor` and `cluster` need Ray."""
