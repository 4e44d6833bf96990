"""Stock forecasting experiments without look-ahead."""
