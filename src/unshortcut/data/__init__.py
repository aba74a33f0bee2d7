"""Reading files, the dataset catalog, splits, and the schemas of stored datasets."""
