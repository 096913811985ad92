"""Files that `foldsweep init` copies, a folder for each template."""
