import os
import sqlite3
from importlib.util import find_spec

import grimp
import pytest

from lorepipe import cache
from lorepipe.cache import Cache, list_caches, list_code, remove_caches
from lorepipe.history.index import INDEX_CODE

SCHEMA = "CREATE TABLE words (word TEXT);\nCREATE INDEX by_word ON words (word);\n"


def add_word(store):
    store.run("INSERT INTO words VALUES ('word')")
    return store.run("SELECT count(*) FROM words").fetchone()[0]


def use_once(folder, version="1", **options):
    words = Cache(folder and str(folder), "words", version, SCHEMA, **options)
    try:
        return words.use(add_word)
    finally:
        words.close()


def test_what_is_stored_is_there_next_time_unless_there_is_no_folder(tmp_path):
    assert [use_once(tmp_path / "new"), use_once(tmp_path / "new")] == [1, 2]
    assert [use_once(None), use_once(None)] == [1, 1]


@pytest.mark.parametrize("damage", ["garbage", "table"])
def test_a_damaged_file_is_replaced(tmp_path, damage):
    use_once(tmp_path)
    path = tmp_path / "words-1.sqlite"
    if damage == "garbage":
        path.write_bytes(b"not a database" * 100)
    else:
        sqlite3.connect(path).executescript("DROP TABLE words").connection.close()
    assert [use_once(tmp_path), use_once(tmp_path)] == [1, 2]


def test_a_busy_file_is_copied_and_left_as_it_was(tmp_path):
    use_once(tmp_path)
    writer = cache.Store(str(tmp_path / "words-1.sqlite"))
    with writer.transaction(write=True):
        assert use_once(tmp_path, patience=0) == 2
    writer.close()
    assert use_once(tmp_path) == 2


def test_a_new_version_removes_all_but_the_newest_other(tmp_path):
    (tmp_path / "other-1.sqlite").touch()
    for version in (1, 2, 3):
        use_once(tmp_path, str(version))
        os.utime(tmp_path / f"words-{version}.sqlite", (version, version))
    names = [os.path.basename(path) for path in list_caches(str(tmp_path))]
    assert names == ["other-1.sqlite", "words-2.sqlite", "words-3.sqlite"]
    remove_caches(str(tmp_path))
    assert not os.listdir(tmp_path)


def test_the_index_is_named_after_all_the_code_that_fills_it():
    graph = grimp.build_graph("lorepipe", cache_dir=None)
    modules = {"lorepipe.history.ingest"} | graph.find_upstream_modules("lorepipe.history.ingest")
    files = {find_spec(module).origin for module in modules - {"lorepipe"}}
    assert files - set(list_code(*INDEX_CODE)) == set()
