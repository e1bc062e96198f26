"""The mathematics, on arrays alone: families, likelihood, solver, aliasing and separation."""
