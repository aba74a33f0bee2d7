"""An in-memory client of the review app."""

import html
import re

from unshortcut.review.app import create_flask_app

SCRIPT = "<script>document.title='taken'</script>"
HOME = "http://127.0.0.1:8000/secret/"


class ReviewClient:
    def __init__(self, app):
        self._client = create_flask_app(app, "secret", print).test_client()

    def get(self, url=HOME, **query):
        return self._client.get(url, query_string=query, follow_redirects=True)

    def submit(self, url=HOME, **form):
        return self._client.post(url, data=form, follow_redirects=True)


def get_field(response, name):
    """Return the value of the first form field `name` on the page `response`."""
    return html.unescape(re.search(rf'name="{name}" value="(.*?)"', response.text)[1])
