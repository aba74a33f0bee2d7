"""Schemas of stored files and printed JSON, and migrations from older releases."""
