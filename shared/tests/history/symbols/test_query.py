"""Records and their symbols, through real commits."""

from contextlib import closing
from itertools import product

import pytest

from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.history.symbols import moves, query
from lorepipe.history.symbols.moves import moved_in
from lorepipe.history.symbols.query import SymbolLocator, find_refs_at_lines, query_target
from lorepipe.history.symbols.target import parse_target
from lorepipe.symbols.outline import LARGEST, outline
from lorepipe.symbols.splice import Version, splice_outline


def function(name, topic=None, step=0, indent=""):
    topic = topic or name
    lines = [f"def {name}(self):", f"    open_{topic}()", f"    close_{topic}()"]
    return "".join(f"{indent}{line}\n" for line in [*lines, f"    return {topic}_{step}", ""])


def queue(push=0, pop=0, name="Queue", size=1):
    methods = function("push", step=push, indent="    ") + function("pop", step=pop, indent="    ")
    return f"class {name}:\n    size = {size}\n\n{methods}"


def opened(repo):
    return closing(Memory.open(Repository(str(repo.path))))


def ask(repo, argument, notices=None):
    target = parse_target(argument)
    with opened(repo) as memory:
        found = query_target(
            memory, target.path, target, ([] if notices is None else notices).append
        )
    return {record.ref: record.symbols for record in found}


def list_moved(repo, path, **options):
    with opened(repo) as memory:
        found = moved_in(memory, [path], memory.for_paths([path]), **options)
    return {record.ref: record.paths for record in found}


LOAD, SAVE, REST = function("load", step=1), function("save", step=1), function("rest")


@pytest.fixture
def shop(repo):
    """A record each on `load`, on `save` and on the imports."""
    repo.commit("Start", files={"a.py": function("load") + function("save") + REST})
    repo.record("r-load01", files={"a.py": LOAD + function("save") + REST})
    repo.record("r-save01", files={"a.py": LOAD + SAVE + REST})
    repo.record("r-whole1", files={"a.py": "import os\n" + LOAD + SAVE + REST})
    return repo


def test_a_symbol_has_its_own_records_and_then_the_whole_files(shop):
    assert list(ask(shop, "a.py#load").items()) == [("r-load01", ["a.py#load"]), ("r-whole1", [])]
    assert set(ask(shop, "a.py:3-8")) == {"r-load01", "r-save01", "r-whole1"}
    assert set(ask(shop, "a.py:1")) == {"r-whole1"}


def test_lines_and_names_are_the_work_trees(shop):
    shop.write("a.py", function("store", "save", 1) + LOAD)
    assert set(ask(shop, "a.py:2")) == set(ask(shop, "a.py#store")) == {"r-save01", "r-whole1"}


def test_classes_and_methods(repo):
    repo.commit("Start", files={"q.py": queue()})
    repo.record("r-push01", files={"q.py": queue(1)})
    repo.record("r-pop001", files={"q.py": queue(1, 1)})
    repo.record("r-size01", files={"q.py": queue(1, 1, size=2)})
    repo.commit("Rename the class", files={"q.py": queue(1, 2, "Line", 2)})
    assert {"r-push01", "r-pop001"} <= set(ask(repo, "q.py#Line"))
    assert ask(repo, "q.py#Line::pop") == {"r-pop001": ["q.py#Line.pop"], "r-size01": ["q.py#Line"]}
    assert set(ask(repo, "q.py#push")) == set(ask(repo, "q.py:5")) == {"r-push01", "r-size01"}


def test_a_record_follows_moves_renames_and_edits_that_have_no_record(shop):
    shop.grow(40)
    shop.commit("Move", files={"a.py": SAVE + REST, "b.py": LOAD})
    shop.commit("Edit", files={"b.py": function("load", step=2)})
    shop.commit("Rename", files={"b.py": function("fetch", "load", 2)})
    shop.grow(25)
    shop.commit("Rewrite", files={"b.py": function("fetch", "other")})
    shop.move("b.py", "c.py")
    shop.move("a.py", "z.py")
    assert ask(shop, "c.py#fetch") == {"r-load01": ["c.py#fetch"]}
    assert ask(shop, "z.py#save") == {"r-save01": ["z.py#save"], "r-whole1": []}


def test_an_old_name_says_where_its_symbol_went(shop):
    shop.commit("Move", files={"a.py": SAVE + REST, "b.py": function("fetch", "load", 1)})
    notices = []
    assert ask(shop, "a.py#load", notices)["r-load01"] == ["b.py#fetch"]
    assert [notice.detail for notice in notices] == ["a.py#load is now b.py#fetch"]


def test_a_copy_is_no_move_and_a_namesake_is_a_stranger(shop):
    shop.commit("Copy", files={"b.py": LOAD})
    shop.commit("Replace", files={"a.py": LOAD + REST, "c.py": function("save", "photo")})
    assert ask(shop, "b.py#load") == ask(shop, "c.py#save") == {}


def test_a_name_given_to_a_new_function_leaves_its_records_behind(shop):
    renamed = function("fetch", "load", 1) + SAVE
    shop.commit("Rename", files={"a.py": renamed})
    shop.commit("Reuse", files={"a.py": renamed + function("load", "truck")})
    assert "r-load01" in ask(shop, "a.py#fetch")
    assert "r-load01" not in ask(shop, "a.py#load")


def test_a_move_and_a_rewrite_on_a_merged_branch(shop):
    shop.git("switch", "--quiet", "--create", "topic")
    shop.record("r-topic1", files={"a.py": function("load", step=2) + SAVE + REST})
    shop.commit("Move", files={"a.py": SAVE + REST, "b.py": function("fetch", "load", 2)})
    shop.commit("Rewrite", files={"b.py": function("fetch", "other")})
    shop.git("switch", "--quiet", "main")
    shop.commit("Meanwhile", "notes.txt")
    shop.git("merge", "--quiet", "--no-edit", "topic")
    assert set(ask(shop, "b.py#fetch")) == {"r-topic1", "r-load01"}


def test_a_records_own_commit_may_create_or_rename_the_file(repo):
    repo.record("r-start1", files={"a.py": LOAD + SAVE + REST})
    repo.git("mv", "a.py", "b.py")
    repo.record("r-moved1", files={"b.py": function("load", step=2) + SAVE + REST})
    assert ask(repo, "b.py#load")["r-moved1"] == ["b.py#load"]
    assert ask(repo, "b.py#save") == {"r-start1": ["b.py#load", "b.py#rest", "b.py#save"]}


def test_a_scope_is_outright_and_follows_too(shop):
    shop.record("r-scope1", "other.txt", says="Limit: pure\nX-Scope: a.py#rest")
    shop.record("r-folder", "other.txt", says="Limit: small\nX-Scope: .")
    assert "r-scope1" not in ask(shop, "a.py#load")
    shop.commit("Move", files={"a.py": LOAD + SAVE, "b.py": REST})
    assert ask(shop, "b.py#rest") == {"r-scope1": ["b.py#rest"], "r-folder": []}


def test_a_file_without_a_grammar_goes_by_its_headers(repo):
    script = "start() {{\n  run {}\n}}\n\nstop() {{\n  halt\n}}\n".format
    repo.commit("Start", files={"run.sh": script(1)})
    repo.record("r-start1", files={"run.sh": script(2)})
    assert ask(repo, "run.sh#start") == {"r-start1": ["run.sh#start"]}
    assert ask(repo, "run.sh#stop") == {}


def test_an_unknown_symbol_or_line_says_so(shop):
    notices = []
    assert set(ask(shop, "a.py#laod", notices) | ask(shop, "a.py:99", notices)) == {"r-whole1"}
    assert [notice.reason for notice in notices] == ["unknown-symbol", "unknown-line"]
    assert "did you mean load" in notices[0].detail


def test_a_file_too_large_to_parse_is_a_gap(shop):
    shop.write("a.py", LOAD + "#" * LARGEST)
    said = []
    assert "r-load01" in ask(shop, "a.py#load", said)
    assert [gap.reason for gap in said] == ["oversized"]


def test_touching_keeps_to_its_budget_and_remembers(shop):
    with opened(shop) as memory:
        records = memory.for_paths(["a.py"])
        assert find_refs_at_lines(memory, records, "a.py", [(3, 3)], budget=0) == set()
        assert find_refs_at_lines(memory, records, "a.py", [(3, 3)], budget=60) == {"r-load01"}
        assert find_refs_at_lines(memory, records, "a.py", [(8, 8)], budget=0) == {"r-save01"}


def test_a_damaged_cache_changes_no_answer(shop):
    expected = ask(shop, "a.py#load")
    (cache,) = (shop.path / ".git/lorepipe").glob("symbols-*")
    cache.write_bytes(b"damaged" * 1000)
    assert ask(shop, "a.py#load") == ask(shop, "a.py#load") == expected
    assert cache.read_bytes().startswith(b"SQLite")


def test_no_index_gives_the_same_answer_and_stores_nothing(shop):
    shop.commit("Move", files={"a.py": SAVE + REST, "b.py": LOAD})
    afresh = shop.run("cl-context", "--no-index", "b.py#load", "a.py:2")
    assert not (shop.path / ".git/lorepipe").exists()
    assert afresh.lines == shop.run("cl-context", "b.py#load", "a.py:2").lines
    assert afresh.refs == ["r-load01", "r-save01", "r-whole1"]


def test_the_symbols_flag_brings_what_moved_into_a_file(shop):
    shop.commit("Move", files={"a.py": SAVE + REST, "b.py": LOAD})
    (record,) = shop.run("cl-context", "--symbols", "b.py").of("record")
    assert (record["symbols"], record["paths"]) == (["b.py#load"], ["a.py", "b.py"])


def test_a_path_that_history_knows_wins_over_a_symbol(shop):
    shop.record("r-oddone", "a.py#load")
    shop.git("rm", "--quiet", "a.py#load")
    shop.commit("Remove")
    assert shop.run("cl-context", "a.py#load").refs == ["r-oddone"]


def test_a_partial_clone_gives_a_gap_and_keeps_the_records(shop, tmp_path):
    shop.git("config", "uploadpack.allowFilter", "true")
    done = shop.clone(tmp_path / "clone", "--filter=blob:none").run("cl-context", "a.py#load")
    assert "partial-clone" in done.gaps
    assert len(done.of("record")) == 3


def test_stale_finds_functions_that_are_gone_but_not_those_that_moved(shop):
    shop.commit("Drop one and move one", files={"a.py": REST, "b.py": SAVE})
    assert not shop.run("cl-stale").of("record")
    (record,) = shop.run("cl-stale", "--symbols").of("record")
    assert (record["flags"], record["symbols"]) == (["orphaned"], ["a.py#load"])


def test_a_broken_version_reads_the_same_whatever_was_parsed_before(repo):
    padding = "".join(function(f"other{number}") for number in range(80))
    versions = [LOAD, LOAD.replace("open_load()", "if x"), LOAD.replace("return", "x = =")]
    for number, text in enumerate([*versions, function("load", step=2)]):
        repo.record(f"r-step0{number}", files={"a.py": text + padding})
    with opened(repo) as memory, SymbolLocator(memory) as atlas:
        reader = atlas._reader
        for sha in repo.git("rev-list", "HEAD").split():
            file = reader.file(sha, "a.py")
            assert reader.outline(file) == outline("a.py", reader.text(file))


@pytest.mark.parametrize("target_exists", [False, True])
def test_a_plain_query_brings_a_function_that_left_a_surviving_file(shop, target_exists):
    other = function("other") if target_exists else ""
    if target_exists:
        shop.commit("Start another", files={"b.py": other})
    assert list_moved(shop, "b.py") == {}
    shop.commit("Move", files={"a.py": SAVE + REST, "b.py": other + LOAD})
    assert list_moved(shop, "b.py") == {"r-load01": ["a.py", "b.py"]}
    shop.commit("Edit", files={"b.py": other + function("load", step=2)})
    shop.move("b.py", "c.py")
    assert list_moved(shop, "c.py") == {"r-load01": ["a.py", "c.py"]}
    shop.commit("Drop", files={"c.py": function("unrelated")})
    assert list_moved(shop, "c.py") == list_moved(shop, "a.py") == {}


def test_a_second_move_is_followed_back_past_what_was_cached(shop):
    shop.commit("Move", files={"a.py": SAVE + REST, "b.py": LOAD, "c.py": function("other")})
    assert list_moved(shop, "c.py") == {}
    shop.commit("Move on", files={"b.py": "import os\n", "c.py": function("other") + LOAD})
    assert list(list_moved(shop, "c.py")) == ["r-load01"]


def test_a_record_added_after_the_move_was_cached_is_brought_too(shop):
    shop.commit("Move", files={"a.py": LOAD + SAVE, "b.py": REST})
    assert list_moved(shop, "b.py") == {}
    shop.git("notes", "--ref=commitlore", "add", "-m", "Limit: pure\nRecord-Id: r-early1", "HEAD~4")
    assert list(list_moved(shop, "b.py")) == ["r-early1"]


def test_following_moves_keeps_to_its_budget_and_remembers(shop):
    shop.commit("Move", files={"a.py": SAVE + REST, "b.py": LOAD})
    notices = []
    assert list_moved(shop, "b.py", budget=0, report=notices.append) == {}
    assert [notice.reason for notice in notices] == ["moves-unfollowed"]
    assert list(list_moved(shop, "b.py")) == list(list_moved(shop, "b.py", budget=0)) != []


def test_an_unfinished_search_rests_unless_a_caller_has_more_time(shop, monkeypatch):
    shop.commit("Move", files={"a.py": SAVE + REST, "b.py": LOAD})
    searches = []
    with monkeypatch.context() as patch:
        patch.setattr(moves, "_PAUSE", 1e12)
        patch.setattr(query, "find_origins", lambda *a, **k: (searches.append(a) or set(), False))
        assert list_moved(shop, "b.py", budget=1) == list_moved(shop, "b.py", budget=1) == {}
    assert len(searches) == 1
    assert list(list_moved(shop, "b.py", budget=60)) == ["r-load01"]


def test_a_file_that_later_commits_left_alone_is_not_parsed_again(shop):
    assert list_moved(shop, "a.py") == {}
    shop.commit("Elsewhere", "notes.txt")
    notices = []
    assert list_moved(shop, "a.py", budget=0, report=notices.append) == {}
    assert not notices


@pytest.mark.parametrize("methods", [0, 32])
def test_a_spliced_outline_is_the_one_that_parsing_gives(methods):
    more = "".join(function(f"m{number}", indent="    ") for number in range(methods))
    lines = (queue() + more + LOAD + "# Saves.\n" + SAVE + REST).encode().split(b"\n")
    known = Version("languages.PYTHON", lines, outline("a.py", b"\n".join(lines)))
    edits = [[], [b"    x = 1"], [b"        y()", b""], [b'    """'], [b"    f("], [b"def g():"]]
    edits += [[b"    if x"], [b"    else:"], [b"    x = = 1"], [b"  class"]]
    results = []
    for at, replaced, edit in product({*range(25), *range(len(lines))[-30:]}, (0, 1), edits):
        new = lines[:at] + edit + lines[at + replaced :]
        if symbols := splice_outline(known, new):
            results.append(symbols == outline("a.py", b"\n".join(new)))
    assert len(results) > 20
    assert all(results)
    twice = b"\n".join(lines).replace(b"load_1", b"2\n    more()").replace(b"rest_0", b"3")
    assert splice_outline(known, twice.split(b"\n")) == outline("a.py", twice)
    assert splice_outline(known, [*lines[:4], b'    """', *lines[4:]]) is None
    assert splice_outline(known, twice.replace(b"more()", b"x = = 1").split(b"\n")) is None
