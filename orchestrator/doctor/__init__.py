"""Finds now what would otherwise fail an hour into a sweep."""
