"""The effect of fixes, patches and new labels."""
