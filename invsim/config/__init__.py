"""The settings schema. Flags, scenario files and typed keywords are generated from it."""
