"""Datasets: their layouts, masks, splits and prepared arrays."""
