"""Reads CSV files, as scripts and spreadsheets save them."""
