"""What is forecast. A target brings its labels, baselines, losses, metrics and figures."""
