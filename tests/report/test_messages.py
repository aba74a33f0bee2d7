import re

from tests.support import ROOT
from unshortcut.report.message_templates import MESSAGES


def test_every_reason_in_the_source_has_a_sentence():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    codes = set(re.findall(r'\bReason\(\s*"([^"]+)"', source))
    assert len(codes) > 100
    assert codes - MESSAGES.keys() == set()
