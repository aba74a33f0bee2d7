"""Estimation, multiple testing, findings and the gate. Effects are in percentage points."""
