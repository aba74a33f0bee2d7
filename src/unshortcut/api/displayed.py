"""The HTML display that every result has, in a notebook and as a page."""

import html
from abc import ABC, abstractmethod
from os import PathLike

from unshortcut.files import write_file


class Displayed(ABC):
    """Base of the results. A subclass renders one page."""

    @abstractmethod
    def _render_page(self) -> str: ...

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """Return one page that works offline. With a `path`, it is written there too."""
        page = self._render_page()
        if path is not None:
            write_file(path, page)
        return page

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles leave the notebook alone.
        style = "width: 100%; height: 36rem; border: 0"
        return (
            f'<iframe sandbox style="{style}" srcdoc="{html.escape(self._render_page())}"></iframe>'
        )
