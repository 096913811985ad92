"""Hyperparameter search: Ray Tune draws the trials and stops them, and they run as cells."""
