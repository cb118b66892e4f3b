"""invsim's benchmarks. docs/benchmarks.md has the figures, and `python -m benchmarks --help` the options."""
