"""A damaged or unwritable cache of compiled code costs time, and nothing else."""

import errno
import importlib
import sys

import pytest
from numba.core import caching

from netproof.jit.cache import is_cached


@pytest.fixture
def imported(tmp_path, monkeypatch):
    (tmp_path / "cached" / "inner").mkdir(parents=True)
    (tmp_path / "cached" / "inner" / "twice.py").write_text(
        "from netproof.jit.compiled import kernel\n@kernel\ndef twice(x): return 2 * x\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(caching.config, "CACHE_DIR", str(tmp_path / "cache"))

    def fresh():
        for name in "cached", "cached.inner", "cached.inner.twice":
            sys.modules.pop(name, None)
        return importlib.import_module("cached.inner.twice").twice

    return fresh


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_file_that_is_cut_short_is_compiled_again(imported, tmp_path, suffix, share):
    imported()(4)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    assert imported()(4) == 8
    mended = imported()
    assert mended(4) == 8 and mended.stats.cache_hits


@pytest.mark.parametrize(
    "step", [(caching.tempfile, "TemporaryFile"), (caching.IndexDataCacheFile, "_save_data")]
)
def test_a_cache_that_cannot_be_written_is_told(imported, monkeypatch, step):
    def refuse(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(*step, refuse)
    with pytest.warns(RuntimeWarning, match="NUMBA_CACHE_DIR"):
        assert imported()(4) == 8
        assert not is_cached(imported())


def test_a_cache_from_another_processor_is_not_ready(imported, monkeypatch):
    imported()(4)
    function = imported()
    assert is_cached(function)
    codegen = type(function.targetctx.codegen())
    monkeypatch.setattr(codegen, "magic_tuple", lambda _: ("another", "processor", ""))
    assert not is_cached(function)
