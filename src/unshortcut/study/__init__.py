"""Training sets by models: compare, select and promote. All of it works on values in memory."""
