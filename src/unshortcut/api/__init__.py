"""The public calls: they take what users have, and return results that print and save."""
