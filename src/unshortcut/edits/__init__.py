"""Span operations, perturbations, and the runner that keeps to a query budget."""
