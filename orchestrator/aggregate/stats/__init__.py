"""Statistics as plain functions over arrays and data frames."""
