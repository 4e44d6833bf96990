import numpy as np
import pandas as pd
import pytest

from nextbell.data.datasets.simulation import simulate
from nextbell.data.posts import Posts
from nextbell.data.universe import Universe
from nextbell.experiment.run import evaluate
from nextbell.features import text

POSTS = "features.text.posts.file"


@pytest.fixture
def with_posts(setup_of, tmp_path, encoder):
    def with_posts(times, texts, *overrides):
        table = pd.DataFrame({"timestamp": times, "text": texts})
        table.to_csv(tmp_path / "posts.csv", index=False)
        return setup_of("features=[returns,text]", f"{POSTS}={tmp_path}/posts.csv", *overrides)

    return with_posts


@pytest.mark.parametrize("late", [False, True])
def test_hints_are_found_unless_they_come_after_the_close_they_hint_at(late, setup_of, with_posts):
    market = setup_of("dataset.rows=1200").universe.market
    rises = market.close.diff().iloc[1:] > 0
    right = np.random.default_rng(0).random(len(rises)) < 0.85
    texts = np.where(rises == right, "Buyers are lining up", "Expect a sell-off")
    minute = pd.Timedelta(minutes=1)
    times = market.closes[1:] + minute if late else market.closes[:-1] - minute
    mixer = "dataset.rows=1200", "model=mixer", "model.trainer.epochs=5", "split=holdout"
    scores = evaluate(with_posts(times, texts, *mixer)).scores
    assert scores.skill != late
    assert scores.model["accuracy"] == pytest.approx(0.5 if late else 0.85, abs=0.08)


def test_posts_of_any_kind_go_to_the_next_forecast_and_are_embedded_once(
    with_posts, tmp_path, monkeypatch
):
    posts = {
        "2005-04-01T15:59:00-05:00": "股市今天上涨",
        "2005-04-01T16:01:00-05:00": "very " * 5000 + "long",  # Friday, before summer time.
        "2005-04-03T12:00:00-04:00": "",
        "2005-04-05T20:01:00+00:00": "股市今天上涨",  # A minute after the summer close.
    }
    embed, embedded = text.embed, []
    monkeypatch.setattr(text, "embed", lambda ts, *rest: embedded.extend(ts) or embed(ts, *rest))
    setup = with_posts(list(posts), list(posts.values()), f"cache_dir={tmp_path}")
    setup.forecaster.features["text"].transform(setup.universe.market)
    table = setup.forecaster.features["text"].transform(setup.universe.market)
    posted = table[table["has_posts"] == 1]
    assert list(posted.index.strftime("%m-%d")) == ["04-01", "04-04", "04-06"]
    assert np.isfinite(table).all(axis=None)
    assert posted.iloc[0].equals(posted.iloc[2])
    assert sorted(embedded) == sorted(set(posts.values()))


@pytest.fixture(scope="module")
def bfloat16_encoder(tmp_path_factory):
    """A tiny untrained encoder."""
    import torch

    transformers = pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("encoder")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "up", "down"]
    transformers.BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained(
        folder
    )
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}
    config = transformers.BertConfig(vocab_size=len(words), hidden_size=4, **sizes)
    transformers.BertModel(config).to(torch.bfloat16).save_pretrained(folder)
    return str(folder)


def test_an_encoder_stored_as_bfloat16_gives_vectors(bfloat16_encoder):
    (vectors,) = text.embed(["up", "down", "up"], bfloat16_encoder, 8, "cpu")
    assert vectors.shape == (3, 4)
    assert np.allclose(vectors[0], vectors[2]) and not np.allclose(vectors[0], vectors[1])


def test_in_a_universe_a_stock_gets_its_own_posts_and_may_have_none(bfloat16_encoder, tmp_path):
    (tmp_path / "A.csv").write_text("time,text\n2024-03-05T15:00Z,up\n")
    (tmp_path / "B.csv").write_text("time,text\n2024-03-06T23:00Z,down\n")
    bars = simulate(pd.bdate_range("2024-03-04", periods=5), 0)
    features = text.Text(Posts(str(tmp_path)), bfloat16_encoder)
    stocks = Universe.of_bars(dict.fromkeys("ABC", bars), calendar="XNYS")
    stocks = stocks.with_side({"posts": features.posts.load(tmp_path)})
    posted = [
        features.transform(market)["has_posts"].tolist() for market in stocks.markets.values()
    ]
    assert posted == [[0, 1, 0, 0, 0], [0, 0, 0, 1, 0], [0] * 5]
