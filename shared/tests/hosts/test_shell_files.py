import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorepipe.hosts.events import Replacement, Touch
from lorepipe.hosts.shell_files import files_of_script, patched_files

PATCH = "*** Begin Patch\n*** Add File: n.py\n+it's new\n*** End Patch\n"


@pytest.fixture
def touches(tmp_path):
    (tmp_path / "src").mkdir()
    for name in ("a.py", "b c.py", "src/d.py"):
        (tmp_path / name).touch()

    def of(script):
        found = files_of_script(script, str(tmp_path))
        for touch in found:
            touch.path = os.path.relpath(touch.path)
        return found

    return of


@pytest.mark.parametrize(
    ("script", "names"),
    [
        ("cat a.py 'b c.py' missing.py 2>&1", ["a.py", "b c.py"]),
        ("LC_ALL=C /bin/head -n 5 b\\ c.py 2>err; tail <a.py", ["b c.py", "a.py"]),
        ("bash -lc \"cd src && nl -ba d.py | sed -n '1,9p'\"", ["src/d.py"]),
        ("rg -n a.py src src/d.py", ["src/d.py"]),
        ("cat \\\n src/*.py # a.py", ["src/d.py"]),
        ("python - <<EOF\ncat a.py\nEOF\ncat src/d.py", ["src/d.py"]),
        ("echo 'x; cat a.py' && pytest a.py >/dev/null", []),
    ],
)
def test_reads(touches, script, names):
    assert touches(script) == [Touch(name) for name in names]


@pytest.mark.parametrize(
    ("script", "touch"),
    [
        ("sed -n '10,20p' a.py", Touch("a.py", lines=(10, 20))),
        ("cat <<'EOF' > n.py\nit's\nEOF\n", Touch("n.py", "it's\n")),
        ("cat <<EOF | tee n.py\nx\nEOF", Touch("n.py", "x\n")),
        ('echo "a \\"b\\"" >> a.py', Touch("a.py", replacements=[Replacement("", 'a "b"\n')])),
        (f"cd src && apply_patch <<'EOF'\n{PATCH}EOF", Touch("src/n.py", "it's new\n")),
        (f"cat > notes <<EOF\n{PATCH}EOF", Touch("notes", PATCH)),
        ("make > a.py", Touch("a.py", alters=True)),
        ("sed -i 1d a.py", Touch("a.py", alters=True)),
        (
            r"sed -i -E '2s|f\(|g(|g' a.py",
            Touch("a.py", replacements=[Replacement("f(", "g(", everywhere=True)], alters=True),
        ),
        ("git rm -q a.py", Touch("a.py", alters=True)),
        ("cp /elsewhere/a.py .", Touch("a.py", alters=True)),
    ],
)
def test_ranges_and_writes(touches, script, touch):
    assert touches(script) == [touch]


def test_a_patchs_hunks_keep_their_context():
    patch = "*** Update File: a\r\n*** Move to: b\n@@ def f():\n *** Add File: c\n-x\n+y\n@@\n+z"
    context = "*** Add File: c\n"
    hunks = [Replacement(f"{context}x\n", f"{context}y\n"), Replacement("", "z\n")]
    assert patched_files(patch, "/r") == [
        Touch("/r/b", replacements=hunks, moved_from="/r/a", alters=True)
    ]


WORDS = ["cat", "sed", "sh -c", "tee", "cd", "echo", "apply_patch", "<<", *"a*'\"\\\n\0 ;|<>#"]


@given(st.lists(st.sampled_from(WORDS)))
def test_any_script_is_read_without_failing(words):
    assert all(os.path.isabs(t.path) for t in files_of_script(" ".join(words), os.getcwd()))
