import json
import ntpath
from types import SimpleNamespace

from lorepipe.hosts import payloads


def test_cursor_writes_a_windows_path_as_in_a_url(monkeypatch):
    monkeypatch.setattr(payloads, "os", SimpleNamespace(name="nt", path=ntpath, curdir="."))
    call = {"tool_name": "Read", "tool_input": {"file_path": "/d:/other/a.py"}}
    event = payloads.read_event(
        "cursor", json.dumps({"workspace_roots": ["/c:/work"], **call}).encode()
    )
    assert (event.cwd, event.files[0].path) == ("c:\\work", "d:/other/a.py")
