"""A fit as JSON values and arrays, in a file or a pickle, with or without its rows."""
