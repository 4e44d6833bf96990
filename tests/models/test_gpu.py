"""Networks on a GPU: they learn, they repeat, and what they learned serves a CPU."""

import numpy as np
import pytest
import torch

import nextbell
from nextbell.numerics.training import trainer
from nextbell.runs.store import bundle

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

ONE = "dataset=planted dataset.rows=3000 target=return"
MANY = "dataset=planted_universe dataset.stocks=80 dataset.rows=700 dataset.coefficient=0.3"
NETWORKS = "mlp lstm gru bilstm cnn plstm_tal dlinear tcn transformer patchtst tabnet"
CHAINS = [
    *(f"{ONE} model={name}" for name in NETWORKS.split()),
    f"{ONE} model=lstm feature_selector=cae denoiser=dae denoiser.trainer.max_steps=100",
    f"{ONE} model=lstm feature_selector=tabnet",
    f"{MANY} target=rank model=cross_stock model.trainer.epochs=2",
    f"{MANY} target=rank model=sequence_mlp model.trainer.epochs=2 split.update_every=40",
]


@pytest.mark.parametrize("chain", CHAINS)
def test_a_network_learns_and_repeats_on_a_gpu_and_forecasts_alike_on_a_cpu(
    chain, cheap, tmp_path, monkeypatch
):
    typed = cheap(*chain.split(), "device=cuda", "budget=full", "split=holdout", "report=false")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    first, again = nextbell.train(*typed), nextbell.train(*typed, "bundle=false")
    assert torch.cuda.max_memory_allocated() > before
    assert first.scores.skill
    np.testing.assert_array_equal(first.predictions["y_pred"], again.predictions["y_pred"])

    first.save(tmp_path / "run")
    monkeypatch.setattr(trainer, "resolve_device", lambda *_: torch.device("cpu"))
    fitted, universe = bundle.load(tmp_path / "run").fitted, first.bundle.setup.universe
    on_cpu = fitted.predict(universe, np.array([len(universe) - 1]))["y_pred"]
    latest = first.pending[first.pending["date"] == universe.dates[-1]]["y_pred"]
    np.testing.assert_allclose(on_cpu, latest, atol=1e-5)
