"""Tests of the regression benchmark's command line and table."""

from pathlib import Path

import pytest

from benchmarks import regression


def test_flip_section_prints_false_positive_rates(capsys: pytest.CaptureFixture[str]) -> None:
    regression.main(["flip-null", "--trials", "2"])

    assert capsys.readouterr().out.splitlines() == [
        "flip-null  keyword in every text, %                       0.0  SE 19.2, 0 of 2",
        "flip-null  keyword in no text, %                          0.0  SE 19.2, 0 of 2",
        "flip-null  identity/religion pack, %                      0.0  SE 19.2, 0 of 2",
    ]


def test_rate_has_adjusted_standard_error() -> None:
    # The adjusted proportion is 20 / 100, so the standard error is sqrt(0.2 * 0.8 / 100).
    assert regression.summarize_rate("rate", 18, 96) == ("rate, %", 18.75, "SE 4.0, 18 of 96")


def test_section_without_data_is_skipped(
    capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    monkeypatch.delenv("UNSHORTCUT_DATA_MIRROR", raising=False)
    regression.main(["natural"])
    monkeypatch.setenv("UNSHORTCUT_DATA_MIRROR", str(tmp_path))
    (tmp_path / "natural").mkdir()
    regression.main(["controls"])

    assert capsys.readouterr().out.splitlines() == [
        "natural    skipped: set UNSHORTCUT_DATA_MIRROR to a directory with natural",
        "controls   skipped: UNSHORTCUT_DATA_MIRROR lacks amazon",
    ]


@pytest.mark.parametrize("arguments", [["unknown"], ["coverage", "--trials", "0"]])
def test_invalid_arguments_exit_with_code_2(arguments: list[str]) -> None:
    with pytest.raises(SystemExit) as exit_info:
        regression.main(arguments)

    assert exit_info.value.code == 2
