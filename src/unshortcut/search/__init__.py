"""The scan: generate candidates, screen them, test them, deduplicate them and rank them."""
