"""Models that users bring: a function of theirs, or one from segmentation_models_pytorch."""
