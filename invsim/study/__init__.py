"""The pipeline stages and analyses. No other package starts a simulation."""
