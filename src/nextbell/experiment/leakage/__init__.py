"""Look-ahead: the switches that cause it on purpose, and the checks that find it."""
