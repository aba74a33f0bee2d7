"""A project on disk: paths, params, stage outputs, MLflow tracking and lineage."""
