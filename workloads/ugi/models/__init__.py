"""The endoscopy models, a file each. `workloads.architectures` knows them by name."""
