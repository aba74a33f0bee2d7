"""The public and synthetic data sets that the benchmarks share."""
