"""The queue, placement and retry policy, and the driver loop that applies them."""
