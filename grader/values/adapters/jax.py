"""The adapter for JAX on the CPU. See `grader.values.tensors` for what a tensor library's adapter has."""

import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from grader.values.adapters import Parts
from grader.values.tensors import literal_of

IMPORTS = {"jax.": "import jax", "jnp.": "import jax.numpy as jnp"}
HAS_TENSORS = True
SEED = ""  # JAX has no global generator: a key is an argument like any other
COMPILES = True

# These halve the time to compile. XLA ends the process at a flag that it does not know, so each version is
# listed once it has been tried.
_QUICK_COMPILER = {(0, 10): "--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false"}


def take_apart(value: Any) -> Parts | None:
    import jax

    if not isinstance(value, jax.Array) or isinstance(value, jax.core.Tracer):
        return None
    if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        return Parts("jax.key", np.asarray(jax.random.key_data(value)), str(jax.random.key_impl(value)))
    array = np.asarray(value)
    if array.dtype.type.__module__ == "numpy":
        return Parts("jax.tensor", array)
    return Parts("jax.tensor", array.astype(np.float32), array.dtype.name)  # NumPy has no bfloat16


def put_together(parts: Parts) -> Any:
    import jax

    if parts.type == "jax.key":
        return jax.random.wrap_key_data(parts.content, impl=parts.details)
    # Unlike jnp.asarray, this compiles nothing.
    return jax.device_put(parts.content.astype(parts.details or parts.content.dtype))


def source(value: Any, source_of: Callable[[Any], str]) -> str:
    parts = take_apart(value)
    assert parts
    if parts.type == "jax.key":
        return f"jax.random.wrap_key_data({source_of(parts.content)}, impl={parts.details!r})"
    if not value.size:
        return f"jnp.zeros({value.shape}, dtype={value.dtype.name!r})"
    return f"jnp.array({source_of(literal_of(parts.content))}, dtype={value.dtype.name!r})"


def prepare() -> None:
    """JAX starts its threads when the first array is made, which each student's process does for itself."""
    os.environ["PJRT_NPROC"] = "1"  # or there would be a thread for each core
    import jax

    os.environ["XLA_FLAGS"] = _QUICK_COMPILER.get(jax.__version_info__[:2], "")
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)


def has_threads() -> bool:
    """Threads do not survive a fork, and the child would wait for them for ever."""
    return bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None))


def forget_compiled() -> None:
    import jax

    jax.clear_caches()
