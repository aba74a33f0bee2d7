"""Simulations of intervals, verdicts, gates and selection, with a known ground truth."""
