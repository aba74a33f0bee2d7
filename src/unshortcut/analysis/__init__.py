"""Whole audits and flip tests: estimate, build findings, and describe them for display."""
