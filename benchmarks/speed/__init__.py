"""Run time and peak memory."""
