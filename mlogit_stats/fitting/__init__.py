"""From a design to a fit: the model in the user's labels, its rows, and the estimate."""
