"""A weighted multi-class Tsetlin Machine, trained in JAX."""
