"""One module for each table. Each has `rows()`, which yields `Row`s and measures nothing."""
