"""Posts, as the mean embedding of those that arrived since the last forecast."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.fingerprint import fingerprint
from nextbell.core.progress import notice, track
from nextbell.core.storable import Pretrained
from nextbell.data.clock import Clock
from nextbell.data.market import Market
from nextbell.data.side import Side, Source
from nextbell.features.base import FeatureSet
from nextbell.features.side import first_sight

CHUNK = 2048  # Texts sorted by length together, and saved together.
BATCH = 64
ENCODERS = ("google-bert/bert-base-uncased", "sentence-transformers/all-MiniLM-L6-v2")


def embed(texts: list[str], name: str, max_tokens: int, device: str) -> Iterator[np.ndarray]:
    """Yield the mean of each text's last hidden states, a chunk of texts at a time.

    Args:
        texts: Each is cut to `max_tokens` tokens.
        name: A Hugging Face model, or a local folder.
        max_tokens: At most the encoder's own limit.
        device: A torch device, or `auto` for a GPU if there is one.

    Yields:
        float32 arrays of shape (texts in the chunk, the encoder's width).
    """
    import torch

    tokenizer, model = _load_encoder(name)
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    model.to(device).eval()
    notice(f"Embedding {len(texts):,} new texts with {name}.")
    limit = min(max_tokens, tokenizer.model_max_length)
    for start in range(0, len(texts), CHUNK):
        tokens = tokenizer(texts[start : start + CHUNK], truncation=True, max_length=limit)
        lengths = np.array([len(ids) for ids in tokens["input_ids"]])
        vectors = np.empty((len(lengths), model.config.hidden_size), dtype=np.float32)
        for batch in track(_batches(lengths), f"Embedding from {start:,} of {len(texts):,}"):
            ids = torch.tensor([tokens["input_ids"][i] for i in batch], device=device)
            with torch.inference_mode():
                vectors[batch] = model(input_ids=ids).last_hidden_state.mean(dim=1).cpu().numpy()
        yield vectors


def _load_encoder(name: str) -> tuple[Any, Any]:
    """The tokenizer and the model, without running any code that comes with them."""
    import torch

    try:
        from transformers import AutoModel, AutoTokenizer, logging
    except ImportError as error:
        raise UserError('features=text needs transformers: pip install ".[all]".') from error

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        # Otherwise it loads as it was stored, and NumPy has no bfloat16.
        model = AutoModel.from_pretrained(
            name, trust_remote_code=False, use_safetensors=True, dtype=torch.float32
        )
    except (OSError, ValueError) as error:
        raise UserError(
            f"The encoder {name} could not be loaded. Set features.text.encoder to a Hugging Face "
            f"model or a local folder. ({str(error).splitlines()[0]})"
        ) from error
    return tokenizer, model


def _batches(lengths: np.ndarray) -> list[np.ndarray]:
    """The texts' positions, in batches of one length each, so that no work goes into padding."""
    batches = []
    for length in np.unique(lengths):
        alike = np.flatnonzero(lengths == length)
        batches += [alike[start : start + BATCH] for start in range(0, len(alike), BATCH)]
    return batches


@dataclass(eq=False, repr=False)
class Text(FeatureSet):
    """The mean embedding of a bar's posts, and `has_posts`. A bar without posts has zeros.

    A post belongs to the first forecast that is issued at or after its timestamp. In a universe,
    each stock gets the posts that have its ticker or none.

    Args:
        posts: Where the posts come from, such as `Posts("./posts.csv")`.
        encoder: A Hugging Face model, or a local folder. It is not trained.
        max_tokens: Where a long post is cut.
        keep_empty_days: If false, a bar without posts is neither trained on nor forecast.
        device: A torch device, or `auto` for a GPU if there is one.
    """

    embedding = True
    reaches = (Pretrained("encoder", known=ENCODERS),)

    posts: Source
    encoder: str = "google-bert/bert-base-uncased"
    max_tokens: int = 128
    keep_empty_days: bool = True
    device: str = "auto"

    @property
    def warmup(self) -> int:
        return 1

    def sources(self) -> dict[str, Source]:
        if not self.posts.serves(None):
            return {}
        return {"posts": self.posts}

    def left_out(self, market: Market) -> list[str]:
        if self.sources():
            return []
        return ["text (set features.text.posts.file)"]

    def findings(self, clock: Clock) -> list[str]:
        return [first_sight(name, clock.side[name], clock) for name in self.sources()]

    def usable(self, market: Market) -> np.ndarray:
        if self.keep_empty_days or not self.sources():
            return super().usable(market)
        _, edges = self._posts(market)
        return np.diff(edges) > 0

    def transform(self, market: Market) -> pd.DataFrame:
        if not self.sources():
            return pd.DataFrame(index=market.bars.index)
        posts, edges = self._posts(market)
        counts = np.diff(edges)
        texts = list(posts.records["text"].iloc[edges[0] : edges[-1]])
        # The empty text gives the width even when there are no posts.
        vectors = self._vectors(["", *texts])[1:]
        means = np.zeros((len(market), vectors.shape[1]), dtype=np.float32)
        posted = counts > 0
        if posted.any():
            sums = np.add.reduceat(vectors, edges[:-1][posted] - edges[0], dtype=float)
            means[posted] = sums / counts[posted, None]
        table = pd.DataFrame(means, index=market.bars.index).add_prefix("text_")
        return table.assign(has_posts=posted.astype(np.float32))

    def _posts(self, market: Market) -> tuple[Side, np.ndarray]:
        """Row `i` gets the posts from `edges[i]` up to `edges[i + 1]`. The first row gets none."""
        posts = market.side["posts"].of_market(market.name, "features.text.posts.ticker")
        # In a universe, other stocks may have posts where this one has none.
        if posts.records.empty and posts.ticker is None and len(market):
            raise UserError(
                f"No post is known by {market.dates[-1]:%Y-%m-%d}. Set dataset.start and "
                "dataset.end to the span that the posts cover."
            )
        known = posts.count_at(market.issues)
        return posts, np.r_[known[0] if len(known) else 0, known]

    def _vectors(self, texts: list[str]) -> np.ndarray:
        """(texts, the encoder's width). With a cache, only texts that it lacks are embedded."""

        def compute(which: list[int]) -> Iterator[np.ndarray]:
            return embed([texts[i] for i in which], self.encoder, self.max_tokens, self.device)

        if not self.cache:
            return np.concatenate(list(compute(list(range(len(texts))))))
        key = fingerprint(Text, self.encoder, self.max_tokens)
        return self.cache.rows("Text", key, [text.encode() for text in texts], compute)
