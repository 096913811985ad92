"""What the two studies share in their report sections. Imports no torch."""
