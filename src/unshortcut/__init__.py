"""Find the shortcuts of a text classifier, remove them, and prove that they are gone.

Only the names below are public. Everything else may change between releases.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unshortcut.api.audit import AuditResult, audit
    from unshortcut.api.flip import FlipResult, flip
    from unshortcut.api.patch import PatchedClassifier, patch
    from unshortcut.api.rebalance import rebalance
    from unshortcut.api.robust import RobustClassifier
    from unshortcut.api.scan import ScanResult, scan
    from unshortcut.api.select_examples import select_examples
    from unshortcut.api.study import StudyResult, run_study
    from unshortcut.api.tag import tag, text_pairs
    from unshortcut.errors import InputError
    from unshortcut.models.prompted import PromptedModel
    from unshortcut.models.tsetlin.classifier import TsetlinClassifier
    from unshortcut.models.tsetlin.fuzzy_estimators import (
        FuzzyTsetlinClassifier,
        FuzzyTsetlinMachine,
    )
    from unshortcut.models.tsetlin.machine import TsetlinMachine

__all__ = [
    "AuditResult",
    "FlipResult",
    "FuzzyTsetlinClassifier",
    "FuzzyTsetlinMachine",
    "InputError",
    "PatchedClassifier",
    "PromptedModel",
    "RobustClassifier",
    "ScanResult",
    "StudyResult",
    "TsetlinClassifier",
    "TsetlinMachine",
    "audit",
    "flip",
    "patch",
    "rebalance",
    "run_study",
    "scan",
    "select_examples",
    "tag",
    "text_pairs",
]

# Each loads on first use, so that a stage or a served model imports only what it needs.
_MODULES = {
    "AuditResult": "api.audit",
    "FlipResult": "api.flip",
    "FuzzyTsetlinClassifier": "models.tsetlin.fuzzy_estimators",
    "FuzzyTsetlinMachine": "models.tsetlin.fuzzy_estimators",
    "InputError": "errors",
    "PatchedClassifier": "api.patch",
    "PromptedModel": "models.prompted",
    "RobustClassifier": "api.robust",
    "ScanResult": "api.scan",
    "StudyResult": "api.study",
    "TsetlinClassifier": "models.tsetlin.classifier",
    "TsetlinMachine": "models.tsetlin.machine",
    "audit": "api.audit",
    "flip": "api.flip",
    "patch": "api.patch",
    "rebalance": "api.rebalance",
    "run_study": "api.study",
    "scan": "api.scan",
    "select_examples": "api.select_examples",
    "tag": "api.tag",
    "text_pairs": "api.tag",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'unshortcut' has no attribute {name!r}")
    return getattr(importlib.import_module(f"unshortcut.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
