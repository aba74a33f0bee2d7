"""The scan of a study's training rows, and the state of its review."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from unshortcut import files
from unshortcut.data.table import normalize_name
from unshortcut.search.flow import run_scan
from unshortcut.search.results import Scan
from unshortcut.search.rows import ScanRows
from unshortcut.search.settings import ScanSettings
from unshortcut.stored.findings import FindingSchema
from unshortcut.stored.mapping import ResultSchema
from unshortcut.stored.scan import TrainScanSchema
from unshortcut.study.evaluator import encode_split
from unshortcut.study.fingerprint import hash_code
from unshortcut.study.params import Params
from unshortcut.study.records import IS_SOURCE_TRAIN_ROW, RawData, ReviewState
from unshortcut.study.resources import Resources


@dataclass(frozen=True)
class TrainScan:
    """A scan with no review decisions, so that the same rows always give the same suspects."""

    stored_schema: ClassVar[type[ResultSchema]] = TrainScanSchema

    inputs: str  # a hash of the rows, the settings and the code
    scan: Scan


def scan_train(
    raw: RawData, params: Params, resources: Resources, previous_scan: TrainScan | None
) -> TrainScan | None:
    """Scan the training rows, or reuse `previous_scan` if its inputs are the same.

    The result is None if the params request no suspects, or leave them to an LLM.
    """
    settings = params.concepts
    train_rows = raw.rows.filter(IS_SOURCE_TRAIN_ROW)
    if not settings.to_review or settings.tagger == "llm":
        return None
    rows = train_rows.select("text", "label", "group").rows()
    settings_values = [
        settings.to_review,
        settings.encoder,
        repr(raw.info.labels),
        hash_code(__name__),
    ]
    inputs = files.hash_value([rows, *settings_values])
    if previous_scan and previous_scan.inputs == inputs:
        return previous_scan
    encoder = resources.load_encoder(settings.encoder, raw.rows["text"])
    for note in encoder.notes:
        resources.log_progress(note)
    outputs = encode_split(train_rows, train_rows["label"], raw.info.labels)
    sample = ScanRows(train_rows["text"], outputs, has_model=False)
    return TrainScan(
        inputs, run_scan(sample, ScanSettings(max_suspects=settings.to_review), encoder)
    )


def summarize_review(scan: Scan, expected: Sequence[str]) -> ReviewState:
    """Return the pending and the unreviewed suspects of `scan`, except those in `expected`."""
    expected_names = set(map(normalize_name, expected))
    power = scan.search_finding
    search = FindingSchema(
        concept=power.concept,
        verdict=power.verdict,
        tolerance=power.spec.tolerance,
        detectable=power.minimum_detectable_effect,
        rows_to_settle=power.required_sample_size,
    )
    pending_names = [
        item.name for item in scan.pending if normalize_name(item.name) not in expected_names
    ]
    reliances = {
        name: reliance
        for name, reliance in scan.find_unreviewed_reliances().items()
        if normalize_name(name) not in expected_names
    }
    return ReviewState(pending_names, search, reliances)
