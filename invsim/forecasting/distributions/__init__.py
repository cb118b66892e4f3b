"""Error estimates, and demand paths sampled from point, quantile and sample forecasts."""
