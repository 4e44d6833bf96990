"""What is done with a finished run: storing, predicting, comparing and reporting."""
