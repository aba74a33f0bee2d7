"""Lineage from a registered version back to its raw rows."""
