"""Rolling-origin point forecasts, and the demand distributions around them."""
