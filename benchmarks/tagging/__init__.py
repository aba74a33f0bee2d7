"""The accuracy of the local tagger and of the packs."""
