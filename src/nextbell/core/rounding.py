"""When two numbers count as equal but for rounding."""

# A share of their size. Double precision rounds at 1e-16, but the difference of two prices a tick
# apart has lost five of those digits. Features are kept to 6e-8.
TOLERANCE = 1e-10
