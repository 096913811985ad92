"""The parts of the report that every workload gets."""
