"""The fixes: methods that change a training set so that a model gains nothing from a concept."""

from collections.abc import Collection
from pkgutil import resolve_name

from unshortcut.fixes.contract import JOINT_SUFFIX, Fix
from unshortcut.models.patched import PATCH

FIXES = {
    "offset": "unshortcut.fixes.offset:OFFSET_FIX",
    "offset_half": "unshortcut.fixes.offset:OFFSET_HALF",
    "reweight": "unshortcut.fixes.reweight:REWEIGHT",
    "refit": "unshortcut.fixes.reweight:REFIT",
    "swap": "unshortcut.fixes.swap:SWAP",
    "blind": "unshortcut.fixes.blind:BLIND",
    "blind_offset": "unshortcut.fixes.blind:BLIND_OFFSET",
    "patch": "unshortcut.fixes.patching:PATCH_FIX",
    "downsample": "unshortcut.fixes.downsample:DOWNSAMPLE",
    "mask": "unshortcut.fixes.mask:MASK_FIX",
    "splice": "unshortcut.fixes.splice:SPLICE",
    "upsample": "unshortcut.fixes.upsample:UPSAMPLE",
    "inject": "unshortcut.fixes.inject:INJECT",
    "biased": "unshortcut.fixes.biased:BIASED",
    "skewed": "unshortcut.fixes.biased:SKEWED",
}


def get_fix(method: str) -> Fix:
    """Return the fix that `method` names, with or without `JOINT_SUFFIX`."""
    return resolve_name(FIXES[method.removesuffix(JOINT_SUFFIX)])


def list_default_methods() -> tuple[str, ...]:
    """Return the methods that are tried unless the user lists others. Each treats all concepts."""
    methods = ["original"]
    for method in FIXES:
        fix = get_fix(method)
        if fix.is_default:
            methods.append(method + JOINT_SUFFIX if fix.is_per_concept else method)
    return tuple(methods)


def supports_method(capabilities: Collection[str], method: str) -> bool:
    """Return whether a model with `capabilities` can be trained with `method`.

    A model that takes a patch is never trained, so it supports no other fix.
    """
    if method == "original":
        return True
    required = set(get_fix(method).required_capabilities)
    return required <= set(capabilities) and (PATCH in required) == (PATCH in capabilities)
