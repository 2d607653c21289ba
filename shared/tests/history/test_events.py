"""Renames in a commit with more changes than git will compare."""

from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.history.query import records_for_paths


def body(name):
    return "".join(f"export const {name}{number} = {number};\n" for number in range(9))


def test_past_the_limit_a_rename_is_found_by_its_stem_or_else_is_a_gap(repo, monkeypatch):
    monkeypatch.setattr("lorepipe.git.changes.RENAME_LIMIT", 1)
    monkeypatch.setattr("lorepipe.history.events.RENAME_LIMIT", 1)
    repo.record("r-migrate", files={"a.js": body("a"), "kept.js": body("k")})
    repo.record("r-unseen", files={"b.js": body("b")})
    repo.git("rm", "a.js", "b.js")
    repo.commit("Migrate", files={"a.ts": body("a") + "// ts\n", "c.ts": body("b") + "// ts\n"})
    memory = Memory.open(Repository(str(repo.path)))

    def ask(path):
        gaps = []
        found = records_for_paths(memory, [path], report=gaps.append)
        return [(r.ref, r.flags) for r in found], [gap.reason for gap in gaps]

    assert ask("a.ts") == ask("kept.js") == ([("r-migrate", [])], [])
    assert ask("c.ts")[1] == ["rename-limit"]
    assert ask("b.js") == ([("r-unseen", [])], [])
