"""Adapters that turn a user's model, in any supported form, into a `Classifier`."""
