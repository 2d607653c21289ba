"""Renames that git cannot find: among too many changes, or where a file is missing."""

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
    assert ask("c.ts")[1] == ["renames-unread"]
    assert ask("b.js") == ([("r-unseen", [])], [])


def test_a_missing_blob_hides_only_the_renames_of_its_own_commit(repo):
    repo.record("r-first1", files={"a.js": body("a"), "b.js": body("b")})
    for name in "ab":
        repo.git("mv", f"{name}.js", f"{name}.ts")
        repo.commit("Rename and edit", f"{name}.ts")
    blob = repo.git("rev-parse", "HEAD~2:b.js")
    (repo.path / ".git" / "objects" / blob[:2] / blob[2:]).unlink()
    assert repo.run("cl-index").status == 0
    assert repo.run("cl-context", "a.ts").refs == ["r-first1"]
    assert "renames-unread" in repo.run("cl-context", "b.ts").gaps
