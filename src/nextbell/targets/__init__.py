"""What is forecast: labels, each with its baselines and metrics."""
