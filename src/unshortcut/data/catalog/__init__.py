"""Public datasets, by name."""

from pkgutil import resolve_name

from unshortcut.data.catalog.entry import Entry

CATALOG = {
    "cad": "unshortcut.data.catalog.cad:ENTRY",
    "cebab": "unshortcut.data.catalog.cebab:ENTRY",
    "cebab-paper": "unshortcut.data.catalog.cebab:PAPER_ENTRY",
    "amazon-shoe": "unshortcut.data.catalog.zhou:AMAZON_SHOE.entry",
    "boolq": "unshortcut.data.catalog.zhou:BOOLQ.entry",
    "boolq-pairs": "unshortcut.data.catalog.zhou:BOOLQ_PAIRS.entry",
    "imdb": "unshortcut.data.catalog.zhou:IMDB.entry",
    "yelp": "unshortcut.data.catalog.zhou:YELP.entry",
    "yelp-maze": "unshortcut.data.catalog.yelp:ENTRY",
    "yelp-sources": "unshortcut.data.catalog.yelp:WITH_SOURCES",
}


def get_entry(name: str) -> Entry:
    """Import and return the catalog's entry `name`."""
    return resolve_name(CATALOG[name])
