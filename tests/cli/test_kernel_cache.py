"""A damaged or unwritable cache of compiled code costs time, and nothing else."""

import errno
import importlib
import shutil
import sys
import time

import pytest
from numba.core import caching

from netproof.cli import application
from netproof.jit.cache import is_cached
from netproof.jit.status import on_compiling
from netproof.model import clock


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


def test_machine_code_that_has_changed_is_not_run(imported, tmp_path):
    imported()(4)
    (file,) = tmp_path.rglob("*.nbc")
    content = bytearray(file.read_bytes())
    content[content.index(b"ELF") + 200] ^= 1
    file.write_bytes(content)
    damaged = imported()
    assert damaged(4) == 8 and not damaged.stats.cache_hits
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


def test_another_copy_of_the_same_source_finds_the_code(imported, tmp_path, monkeypatch):
    imported()(4)
    shutil.copytree(tmp_path / "cached", tmp_path / "elsewhere" / "cached")
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    moved = imported()
    assert "elsewhere" in moved.py_func.__code__.co_filename
    assert moved(4) == 8 and moved.stats.cache_hits


def test_by_default_it_is_in_the_users_cache_folder(imported, tmp_path, monkeypatch):
    monkeypatch.setattr(caching.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "own"))
    imported()(4)
    assert len(list(tmp_path.glob("own/netproof/kernels-*/*.nbc"))) == 1


def test_a_command_says_once_that_it_compiles(imported, cli, monkeypatch):
    def compile_two(*_):
        imported()(4), imported()(0.5)

    monkeypatch.setattr(application, "_application", lambda _: lambda *_, **__: compile_two())
    assert cli("supports").err.count("compiling") == 1
    assert cli("supports").err == ""


def test_the_clock_of_time_limits_stands_still_meanwhile(imported):
    readings = []
    with on_compiling(lambda: readings.extend([clock.now(), time.sleep(0.01), clock.now()])):
        imported()(4)
    time.sleep(0.01)
    assert readings[0] == readings[2] < clock.now()
