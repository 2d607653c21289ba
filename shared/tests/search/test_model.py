"""Loading and downloading the model, against stand-ins for the libraries."""

import os
import subprocess
import sys

import pytest

STAND_INS = {
    "onnxruntime": "import os\nraise SystemExit(os.environ.get('ORT_DISABLE_TELEMETRY', 'unset'))",
    "huggingface_hub": "def hf_hub_download(*names, revision='main', **rest):\n exit(revision)",
    "numpy": "",
    "tokenizers": "",
}


@pytest.fixture
def call(tmp_path):
    """Call a function of the module in a new process. A stand-in exits with what it saw."""
    for name, source in STAND_INS.items():
        (tmp_path / f"{name}.py").write_text(source)
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).touch()
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}

    def call(expression):
        command = [sys.executable, "-c", f"from lorepipe.search import model; model.{expression}"]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.stderr.strip()

    return call


def test_telemetry_is_off_before_onnx_runtime_loads(call):
    assert call("open_model(None, '.')") == "1"


def test_the_download_names_a_commit_of_the_model(call):
    assert len(bytes.fromhex(call("download()"))) == 20
