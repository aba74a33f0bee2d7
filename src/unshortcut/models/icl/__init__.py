"""In-context learning: a language model that is shown a few labelled texts, and not trained."""
