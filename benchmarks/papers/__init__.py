"""The tables of Zhou et al. 2024."""
