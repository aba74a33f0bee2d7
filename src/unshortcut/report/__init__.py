"""Messages, tables, plots and HTML pages. They display results, and compute no statistic."""
