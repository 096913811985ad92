"""Reads a CSV of results, as scripts and spreadsheets save it."""
