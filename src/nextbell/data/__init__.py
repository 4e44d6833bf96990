"""What the loop reads: prices and side data, each with the time at which it became known."""
