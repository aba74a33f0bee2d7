"""Where concepts come from, and the words that go with them."""
