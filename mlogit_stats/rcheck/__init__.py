"""The equivalent R script for a fit, and the comparison with what R makes of it."""
