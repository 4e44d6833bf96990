import copy
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone

from nextbell import Cae, Eemd, TrailingFilter, UserError
from nextbell.core.cache import Cache
from nextbell.core.fingerprint import fingerprint
from nextbell.experiment.loop import step
from nextbell.models.ensemble import Ensemble
from nextbell.models.passthrough import Passthrough


def test_parallel_writers_compute_a_result_once(tmp_path):
    calls = []

    def compute():
        calls.append(1)
        time.sleep(0.05)
        return 42

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: Cache(tmp_path).get("stage", "key", compute), range(4)))
    assert (found, len(calls)) == ([42] * 4, 1)


def test_a_kill_loses_only_the_chunk_in_hand(tmp_path):
    asked = []

    def doubled(which):
        asked.append(which)
        yield 2 * np.array(which[:2])
        if len(asked) == 1:
            raise KeyboardInterrupt

    inputs = [b"a", b"b", b"c", b"d"]
    with pytest.raises(KeyboardInterrupt):
        Cache(tmp_path).rows("stage", "key", inputs, doubled)
    assert Cache(tmp_path).rows("stage", "key", inputs, doubled).tolist() == [0, 2, 4, 6]
    assert asked == [[0, 1, 2, 3], [2, 3]]


def first_fold(setup):
    return step(setup, setup.folds()[0])


@pytest.mark.parametrize("twin_of", [clone, copy.copy, copy.deepcopy])
def test_a_copy_of_a_stage_keeps_the_cache_at_any_depth_and_a_pickle_has_none(twin_of, tmp_path):
    model = Ensemble({"inner": Ensemble({"one": Passthrough()})})
    without = fingerprint(model)
    cache = Cache(tmp_path)
    twin = twin_of(model.using(cache))
    assert twin.cache is twin.members["inner"].members["one"].cache is cache
    assert fingerprint(model) == without
    assert pickle.loads(pickle.dumps(model)).members["inner"].cache is None


@pytest.mark.parametrize(
    ("change", "recomputed"),
    [
        ("model=lstm", set()),
        ("feature_selector.codes=3", {"learn"}),
        ("denoiser.trials=5", {"last_points"}),
        ("dataset.seed=1", {"last_points", "learn"}),
    ],
)
def test_only_the_stages_that_a_change_reaches_are_recomputed(
    change, recomputed, setup_of, tmp_path, monkeypatch
):
    chain = "denoiser=eemd", "feature_selector=cae", f"cache_dir={tmp_path}"
    first_fold(setup_of(*chain))
    called = set()
    for stage, name in ((Eemd, "last_points"), (Cae, "learn")):
        real = getattr(stage, name)
        monkeypatch.setattr(stage, name, lambda *a, f=real: called.add(f.__name__) or f(*a))
    first_fold(setup_of(*chain, change))
    assert called == recomputed


def test_a_stage_defined_anew_in_one_process_does_not_get_the_old_ones_results(setup_of):
    def forecasts(width):
        class Mean(TrailingFilter):
            window = 20

            def filter(self, windows):
                return np.broadcast_to(windows[:, -width:].mean(axis=1)[:, None], windows.shape)

        setup = setup_of()
        setup.forecaster.denoiser = Mean()
        return first_fold(setup).forecasts

    assert not forecasts(3).equals(forecasts(9))


@pytest.mark.parametrize("kept", [0, 20, -10])
def test_an_entry_that_was_cut_short_is_computed_again_and_mended(tmp_path, kept):
    calls = []

    def both():
        cache = Cache(tmp_path)
        whole = cache.get("stage", "key", lambda: calls.append("get") or list(range(50)))
        rows = cache.rows(
            "stage", "rows", [b"a", b"b"], lambda which: calls.append("rows") or [np.array(which)]
        )
        return whole, rows.tolist()

    both()
    for entry in (*tmp_path.rglob("*.pkl"), *tmp_path.rglob("*.npz")):
        entry.write_bytes(entry.read_bytes()[:kept])
    assert both() == both() == (list(range(50)), [0, 1])
    assert calls == ["get", "rows"] * 2


def test_what_has_no_fingerprint_is_not_stored(tmp_path):
    cache, key = Cache(tmp_path), fingerprint(threading.Lock())
    assert [cache.get("stage", key, lambda n=n: n) for n in (1, 2)] == [1, 2]
    assert cache.rows("stage", key, [b"a", b"b"], lambda w: [np.array(w)]).tolist() == [0, 1]
    assert not list(tmp_path.iterdir())


def test_a_full_cache_drops_what_was_used_least_lately(tmp_path, monkeypatch):
    monkeypatch.setenv("NEXTBELL_CACHE_GB", str(450_000 / 1e9))
    computed = []

    def use(key, size=100_000):
        def compute(*_):
            computed.append(key)
            return np.zeros((1, size), np.uint8)

        if key.startswith("rows"):
            Cache(tmp_path).rows("windows", key, [b"x"], lambda _: iter([compute()]))
        else:
            Cache(tmp_path).get("stage", key, compute)
        time.sleep(0.02)  # Longer than a tick of the file system's clock.
        assert sum(size for _, size in Cache(tmp_path).usage().values()) <= 450_000

    for key in ("a", "rows", "b", "rows 2", "a", "rows", "c"):
        use(key)
    use("too large", 500_000)
    computed.clear()
    for key in ("a", "rows", "c", "rows 2", "b"):
        use(key)
    assert computed == ["b"]


def test_a_size_limit_that_is_no_number_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("NEXTBELL_CACHE_GB", "20GB")
    with pytest.raises(UserError, match="NEXTBELL_CACHE_GB=20GB must be a number"):
        Cache(tmp_path).get("stage", "key", list)
