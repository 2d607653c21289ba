"""Sentences to unit vectors, with a sentence-transformers model in ONNX form."""

import os
from collections.abc import Sequence

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

from lorepipe.errors import LorepipeError
from lorepipe.storage import digest

_MOST_TOKENS = 128
_MOST_CHARACTERS = 2_000  # More than those tokens can cover; the tokenizer would read it all.
_FATAL_ONLY = 4


class Encoder:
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
        """A row for each text: the mean of its tokens' vectors."""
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
