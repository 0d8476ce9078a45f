"""What a seed generates, and what the manual says must become of it. Nothing here does I/O or asks the product."""
