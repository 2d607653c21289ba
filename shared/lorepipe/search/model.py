"""Finds, opens and downloads the embedding model. Only `download` goes online."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.wire import Gap

if TYPE_CHECKING:
    from lorepipe.search.embeddings import Meaning

NAME = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
"""Pinned, so that every user gets the model that was measured."""
TOKENIZER = "tokenizer.json"

_WEIGHTS = ("onnx/model.onnx", "model.onnx", "onnx/model_quantized.onnx", "model_quantized.onnx")
_PACKAGES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
_NO_EXTRA = "search by meaning needs the semantic extra; install lorepipe[semantic]"


def open_model(
    repo: Repository | None, folder: str | None = None, *, required: bool = False
) -> "Meaning | None":
    """Open the model in `folder`, else the configured or downloaded one, if there is any."""
    if not folder and repo and (configured := repo.config.get("commitlore.embeddingmodel")):
        folder = os.path.join(repo.directory, os.path.expanduser(configured))
    required = required or bool(folder)
    weights = _find_weights(folder or download_folder())
    if not required and not (weights and _has_extra()):
        return None
    if not _has_extra():
        raise LorepipeError(_NO_EXTRA)
    if not weights and folder:
        raise LorepipeError(
            f"{folder} holds no embedding model; name a folder with {TOKENIZER} and model.onnx"
        )
    if not weights:
        raise LorepipeError("there is no embedding model yet; run cl-search --download-model")
    # ONNX Runtime reads this as it loads, and nothing later stops its telemetry.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from lorepipe.search.embeddings import Encoder, Meaning

    return Meaning(Encoder(weights, os.path.join(folder or download_folder(), TOKENIZER)))


def choose_model(
    repo: Repository, folder: str | None, semantic: bool | None, report: Callable[[Gap], None]
) -> "Meaning | None":
    """Open the model as a tool's flags ask. Unless they insist on it, a failure is a gap."""
    if semantic is False:
        return None
    try:
        return open_model(repo, folder, required=bool(semantic))
    except LorepipeError as error:
        if semantic or folder:
            raise
        report(make_unusable_gap(error))
        return None


def make_unusable_gap(error: LorepipeError) -> Gap:
    """Make the gap for a model that was set up but does not load."""
    return Gap("model-unusable", f"ranked by words alone, since {error}")


def download_folder() -> str:
    """Return our own model folder, so that another program's download switches nothing on."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(cache, "lorepipe", "models", NAME.replace("/", "--"))


def download() -> str:
    """Fetch the model, or what is missing of it, and check that it loads."""
    if not _has_extra():
        raise LorepipeError(_NO_EXTRA)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not os.isatty(2):
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    from huggingface_hub import hf_hub_download

    folder = download_folder()
    try:
        for name in (TOKENIZER, _WEIGHTS[0]):
            hf_hub_download(NAME, name, revision=REVISION, local_dir=folder)
    except Exception as error:  # The hub's client passes on those of its HTTP library.
        cause = str(error).partition("\n")[0]
        raise LorepipeError(
            f"cannot download {NAME} ({cause}); try again, or name a copy with --model"
        ) from None
    open_model(None, folder)
    return folder


def _find_weights(folder: str) -> str | None:
    if not os.path.isfile(os.path.join(folder, TOKENIZER)):
        return None
    return next(filter(os.path.isfile, (os.path.join(folder, name) for name in _WEIGHTS)), None)


def _has_extra() -> bool:
    from importlib.util import find_spec

    return all(map(find_spec, _PACKAGES))
