"""A folder for each sweep that `foldsweep init` can write."""
