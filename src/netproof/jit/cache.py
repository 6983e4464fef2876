"""Compiled kernels, kept in the user's cache folder for every environment with these versions.

Numba's own cache lies beside the package and watches only a function's own file. After an update to
one that it calls, a stale checker would go on running. So a folder here is named by every file that
its kernels could call. Within it, Numba tells processors and versions of Python apart.
"""

import functools
import hashlib
import pickle
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, event, serialize
from numba.core.dispatcher import Dispatcher

from netproof.jit import status
from netproof.jit.folders import cache_folder
from netproof.model import clock


def cached(dispatcher: Any, function: Callable[..., object]) -> Any:
    """The dispatcher gains `is_cached()`."""
    dispatcher._cache = _Cache(function, is_slow=isinstance(dispatcher, Dispatcher))
    dispatcher.is_cached = functools.partial(is_cached, dispatcher)
    return dispatcher


def is_cached(function: Any) -> bool:
    """Whether calling a compiled function will find its code ready, for this processor."""
    target = function.targetctx.codegen().magic_tuple()
    return bool(function.signatures) or any(key[1] == target for key in function._cache.index())


def sources_digest(package: str) -> bytes:
    """Of all that the kernels of a package, such as `search/engine`, could call."""
    folders = ["model", "jit", *["checker/fast"] * package.startswith("search/"), package]
    return b"".join(map(_folder_digest, folders))


@functools.cache
def _folder_digest(folder: str) -> bytes:
    files = sorted((Path(__file__).parents[1] / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    def __init__(self, function: Callable[..., object]) -> None:
        self._lineno, names = function.__code__.co_firstlineno, function.__module__.split(".")[1:-1]
        package = "/".join(names[:1] if names[0] == "experiments" else names)
        versions = numba.__version__, llvmlite.__version__, np.__version__
        self._stamp = hashlib.sha256(sources_digest(package) + repr(versions).encode()).hexdigest()
        root = Path(numba.config.CACHE_DIR or cache_folder())
        self._cache_path = str(root / f"kernels-{self._stamp[:16]}")

    @classmethod
    def from_function(cls, function: Callable[..., object], _: str) -> "_Locator":
        return cls(function)

    def get_source_stamp(self) -> str:
        return self._stamp


class _Files(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Machine code is stored with its hash, so that damaged code is never run."""

    _locator_classes = (_Locator,)

    def reduce(self, compiled: Any) -> tuple[bytes, bytes]:
        packed = serialize.dumps(super().reduce(compiled))
        return hashlib.sha256(packed).digest(), packed

    def rebuild(self, context: Any, stored: tuple[bytes, bytes]) -> Any:
        is_whole = hashlib.sha256(stored[1]).digest() == stored[0]
        return super().rebuild(context, pickle.loads(stored[1])) if is_whole else None


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A damaged file counts as missing. Numba then compiles the function again, and replaces it."""

    _impl_class = _Files

    def __init__(self, function: Callable[..., object], is_slow: bool) -> None:
        super().__init__(function)
        self._is_slow = is_slow  # to compile, which a curve's formula is not
        self._read_index, self._cache_file._load_index = self._cache_file._load_index, self.index

    def index(self) -> Any:
        with suppress(Exception):  # damaged pickles raise nearly anything
            return self._read_index()
        return {}

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that its compiler knows, which no kernel needs to run."""
        status.in_use.set()
        with suppress(Exception):
            if found := self._load_overload(signature, context):
                return found
        for watcher in status.watchers if self._is_slow else ():
            watcher()
        context.refresh()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError as error:
            with suppress(
                OSError
            ):  # Numba writes it first, so it may now name a file of other code
                Path(self._cache_file._index_path).unlink()
            _warn_once(f"{Path(self.cache_path).parent}: {error.strerror}")


@functools.cache
def _warn_once(cause: str) -> None:
    warnings.warn(
        f"compiled code cannot be kept ({cause}), so every run compiles it again; "
        "set NUMBA_CACHE_DIR to a folder that can be written",
        RuntimeWarning,
        stacklevel=1,
    )


class _StopTheClock(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        clock.pause()

    def on_end(self, _: object) -> None:
        clock.resume()


event.register("numba:compiler_lock", _StopTheClock())
