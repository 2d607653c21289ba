"""Compares texts by meaning, with a sentence-transformers model in ONNX form.

Each text is embedded once, and its vector is cached under a digest of its words.
"""

import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from hashlib import blake2b
from itertools import accumulate

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

from lorepipe.cache import Cache, Store
from lorepipe.errors import LorepipeError
from lorepipe.files import digest
from lorepipe.search.index import Bar, no_bar
from lorepipe.wire import Gap

_MOST_TOKENS = 128
_MOST_CHARACTERS = 2_000  # More than those tokens can cover; the tokenizer would read it all.
_FATAL_ONLY = 4

Statement = tuple[str, ...]
"""Texts that are read as one, by adding their vectors."""

RELATED = 0.35
"""The cosine below which two sentences seldom have a subject in common."""

_MEANING_SHARE = 0.8
_BATCH = 32
_PIECE_WORDS = 60
_MOST_PIECES = 32
_STORED = np.dtype("<f2")
_SCHEMA = "CREATE TABLE vectors (digest BLOB PRIMARY KEY, vector BLOB NOT NULL)"


class Encoder:
    """Turns texts into unit vectors."""

    def __init__(self, weights: str, tokenizer: str) -> None:
        files = [(os.path.getsize(path), os.path.getmtime(path)) for path in (weights, tokenizer)]
        self.name = digest(repr((os.path.realpath(weights), files, _MOST_TOKENS)))
        """Vectors of two encoders cannot be compared unless their names are equal."""
        self._folder = os.path.dirname(tokenizer)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            settings = Tokenizer.from_file(tokenizer)
            settings.truncation = Truncation(_MOST_TOKENS)
            settings.padding = Padding(pad_id=settings.padding.pad_id if settings.padding else 0)
            self._tokenizer = settings.compile()
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        except Exception as error:  # Neither library has a class of its own for a bad file.
            raise self._unusable(error) from None

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return a row for each text: the mean of its tokens' vectors."""
        encoded = self._tokenizer.encode_batch([text[:_MOST_CHARACTERS] for text in texts])
        mask = np.array([one.attention_mask for one in encoded], np.int64)
        offered = {
            "input_ids": np.array([one.ids for one in encoded], np.int64),
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(mask),
        }
        try:
            inputs = {wanted.name: offered[wanted.name] for wanted in self._session.get_inputs()}
            output = self._session.run(None, inputs)[0]
        except Exception as error:
            raise self._unusable(error) from None
        pooled = output if output.ndim == 2 else (output * mask[:, :, None]).sum(axis=1)
        lengths = np.linalg.norm(pooled, axis=1, keepdims=True)
        return np.asarray(pooled / np.maximum(lengths, 1e-9), np.float32)

    def _unusable(self, error: Exception) -> LorepipeError:
        cause = str(error).partition("\n")[0][:200]
        return LorepipeError(f"the model in {self._folder} does not work ({cause}); replace it")


def blend(by_words: float, cosine: float) -> float:
    """Combine a score by words with a cosine, into a score from 0 to 1."""
    return (1 - _MEANING_SHARE) * by_words + _MEANING_SHARE * min(max(cosine, 0), 1)


class Meaning:
    """Measures how near texts are to a query, within an optional time budget."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._deadline = float("inf")
        self.bar: Bar = no_bar
        """Shows the progress of embedding so many texts."""
        self.gaps: list[Gap] = []

    def allow(self, seconds: float) -> None:
        """Stop embedding after this long. What is done by then is kept for the next run."""
        self._deadline = time.monotonic() + seconds

    def nearness(
        self, query: str, statements: Sequence[Statement], folder: str | None
    ) -> list[float]:
        """Return each statement's cosine to the nearest piece of `query`, caching in `folder`."""
        words = query.split()[: _PIECE_WORDS * _MOST_PIECES]
        if not words or not statements:
            return [0.0] * len(statements)
        starts = range(0, len(words), _PIECE_WORDS)
        asked = self._encoder.encode([" ".join(words[at : at + _PIECE_WORDS]) for at in starts])
        texts = [text for statement in statements for text in statement]
        digests = {text: blake2b(text.encode(), digest_size=12).digest() for text in set(texts)}
        wanted = {digest: text for text, digest in digests.items()}
        size = asked.shape[1] * _STORED.itemsize
        # Named after the model, and not our code: embedding again would take minutes.
        with closing(Cache(folder, "embeddings", f"1-{self._encoder.name}", _SCHEMA)) as cache:
            vectors = cache.use(lambda store: self._vectors(store, wanted, size))
        if lacking := len(wanted) - len(vectors):
            detail = f"{lacking:,} passages were compared by their words alone, for lack of time"
            self.gaps.append(Gap("embedding-unfinished", f"{detail}; any cl-search embeds them"))
        stored = b"".join([vectors.get(digests[text], bytes(size)) for text in texts])
        matrix = np.frombuffer(stored, _STORED).reshape(len(texts), -1).astype(np.float32)
        sums = np.add.reduceat(matrix, [0, *accumulate(map(len, statements[:-1]))])
        lengths = np.maximum(np.linalg.norm(sums, axis=1), 1e-9)
        return list(map(float, (sums @ asked.T).max(axis=1) / lengths))

    def _vectors(self, store: Store, wanted: dict[bytes, str], size: int) -> dict[bytes, bytes]:
        query = "SELECT digest, vector FROM vectors WHERE digest IN ({})"
        vectors: dict[bytes, bytes] = dict(store.among(query, sorted(wanted)))
        if any(len(vector) != size for vector in vectors.values()):
            raise sqlite3.DatabaseError("a vector is damaged")
        # By length, since a batch is padded to its longest text.
        missing = sorted(wanted.keys() - vectors, key=lambda digest: (len(wanted[digest]), digest))
        with self.bar(len(missing)) as bar:
            for start in range(0, len(missing), _BATCH):
                if time.monotonic() > self._deadline:
                    break
                digests = missing[start : start + _BATCH]
                rows = self._encoder.encode([wanted[digest] for digest in digests]).astype(_STORED)
                new = {digest: row.tobytes() for digest, row in zip(digests, rows, strict=True)}
                # A cache that cannot be written is still worth reading.
                with suppress(sqlite3.OperationalError), store.transaction(write=True):
                    store.run_many("REPLACE INTO vectors VALUES (?, ?)", new.items())
                vectors |= new
                if bar:
                    bar.advance(len(new))
        return vectors
