"""Columns with known roles to a `Dataset`. Each table has one reader, for one process and for a cluster."""
