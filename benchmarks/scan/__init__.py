"""The scan's recall, false positive rate and stability."""
