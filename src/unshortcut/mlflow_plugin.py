"""Keeps a registered model's copy of unshortcut from shadowing the installed package.

MLflow puts a model's code first on `sys.path`, and that copy has only what prediction needs. But
`import mlflow` also imports each run context provider, and an imported package stays in
`sys.modules`. So this plugin, which pyproject.toml registers, only has to be imported.
"""


class NoTags:
    """A run context provider that never applies."""

    def in_context(self) -> bool:
        """Return False, so that MLflow never calls `tags`."""
        return False

    def tags(self) -> dict[str, str]:
        """Return no tags."""
        return {}
