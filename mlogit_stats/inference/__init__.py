"""What follows from a fit: quantities with their intervals, tests and diagnostics."""
