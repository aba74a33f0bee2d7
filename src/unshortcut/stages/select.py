"""Select the winner without any test row, and write its scorecard as DVC's metrics."""

from unshortcut import files
from unshortcut.project import paths
from unshortcut.project.artifacts import load, save
from unshortcut.project.params import create_label_names, read_model_methods, read_stage_params
from unshortcut.study.findings import Findings
from unshortcut.study.promotion import decide_promotion
from unshortcut.study.records import RawInfo
from unshortcut.study.scorecard import Scorecard
from unshortcut.study.selection import select_winner


def run() -> None:
    """Run the stage `select`."""
    params = read_stage_params("select")
    findings = load(paths.FINDINGS, Findings)
    names = create_label_names(params, load(paths.RAW_INFO, RawInfo).labels.names)
    selection = select_winner(findings, params.select, read_model_methods())
    save(paths.WINNER, selection, names)
    winner = findings.get_audit(selection.winner)
    metrics = Scorecard.from_audit(winner).to_metrics()
    metrics["test_accuracy"] = round(winner.tests[winner.main_test].accuracy, 1)
    decision = decide_promotion(winner, selection).decision
    files.write_json(
        paths.SCORECARD, {"winner": selection.candidate_name, "decision": decision, **metrics}
    )
    print(f"Winner: {selection.winner}.")
