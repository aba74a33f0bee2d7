"""Compiling a loop of small steps into one native function."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import numpy as np
from jax import Array, lax


def compile_loop(function: Callable[..., Any]) -> Any:
    """Compile `function` for the CPU. Its first argument is updated in place."""
    return _as_native(function) if _has_native_loops() else jax.jit(function, donate_argnums=0)


def _as_native(function: Callable[..., Any]) -> Any:
    """Compile `function` as one native call.

    The CPU runtime of XLA dispatches each operation of a loop separately, which costs far more than
    updating one clause. A "small call" is compiled whole. The two disabled passes would split its
    reductions across threads.
    """
    from jax.experimental.scheduling_groups import xla_metadata_call

    native = xla_metadata_call(
        function,
        xla_cpu_small_call="true",
        inlineable="false",
        # A short loop that is unrolled first is not vectorised any more.
        xla_backend_extra_options="xla_cpu_disable_loop_unrolling",
    )
    options = {
        "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
        "xla_cpu_prefer_vector_width": 512,  # where the processor has vectors that wide
    }
    return jax.jit(native, donate_argnums=0, compiler_options=options)


@cache
def _has_native_loops() -> bool:
    """Return whether XLA has the experimental option. Without it, training is only slower."""
    try:
        with jax.default_device(jax.devices("cpu")[0]):
            _as_native(lambda x: x + 1).lower(np.zeros(1, np.int32)).compile()
    except (ImportError, TypeError, RuntimeError, ValueError):
        return False
    return True


def get_row(array: Array, row: Array) -> Array:
    """Return `array[row]`. With an unsigned `row`, JAX adds no check for a negative index."""
    return lax.dynamic_index_in_dim(array, row, keepdims=False)


def set_row(array: Array, row: Array, value: Array) -> Array:
    """Return `array` with `value` at the index `row`."""
    return lax.dynamic_update_index_in_dim(array, value, row, 0)
