"""Role inference: which column of a table is which. It samples values as evidence, and returns only headers."""
