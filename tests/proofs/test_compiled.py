"""The cache of compiled code, which leans on Numba's internals."""

import importlib
import sys

from netproof.jit import cache


def test_a_change_to_any_source_invalidates_cached_code(tmp_path, monkeypatch):
    (tmp_path / "outer" / "inner").mkdir(parents=True)
    (tmp_path / "outer" / "inner" / "twice.py").write_text(
        "from netproof.jit.compiled import kernel\n@kernel\ndef twice(x): return 2 * x\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(cache.numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def imported(digest):
        monkeypatch.setattr(cache, "sources_digest", lambda package: digest)
        sys.modules.pop("outer.inner.twice", None)
        return importlib.import_module("outer.inner.twice").twice

    assert imported(b"old")(4) == 8
    assert cache.is_cached(imported(b"old"))
    assert not cache.is_cached(imported(b"new"))
