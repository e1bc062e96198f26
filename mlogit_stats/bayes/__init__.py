"""Priors, the sampler, and what is computed from a posterior."""
