import pytest

from lorepipe.symbols.outline import changed_symbols, outline

QUEUE = """import os

class Queue:
    size = 1

    @timed
    def push(self):
        if self.full:
            self.grow()
            self.add()

    def pop(self):
        return 1

def drain():
    return 2
"""


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("return 1", "return 3", ["Queue.pop"]),
        ("size = 1", "size = 2", ["Queue"]),
        ("@timed", "@traced", ["Queue.push"]),
        ("            self.add()", "        self.add()", ["Queue.push"]),
        ("import os", "import os\nimport re", []),
        ("\n", "\r\n", []),
        ("    def pop", "    def peek(self):\n        pass\n\n    def pop", ["Queue.peek"]),
        ("    def pop(self):\n        return 1\n", "", ["Queue.pop"]),
        ("def drain", "def empty", ["empty", "drain"]),
        ("def drain", "# Slow.\ndef drain", ["drain"]),
    ],
)
def test_the_innermost_symbols_of_a_change(old, new, changed):
    found = changed_symbols("a.py", QUEUE.encode(), QUEUE.replace(old, new).encode())
    assert [symbol.name for symbol in found] == changed


def test_only_the_edited_overload_changes():
    old = b"class A {\n  int f() { return 1; }\n  int f(int a) { return 2; }\n}\n"
    [symbol] = changed_symbols("A.java", old, old.replace(b"2", b"3"))
    assert (symbol.name, symbol.kind, symbol.start) == ("A.f", "method", 3)


def test_a_move_within_the_file_is_no_change():
    one, two = b"fn one() {}\n", b"fn two() {}\n"
    assert changed_symbols("a.rs", one + two, two + one) == []


def test_other_files_go_by_their_hunk_headers():
    old = b"build() {\n  make\n}\n\nship() {\n  scp a b\n}\n"
    assert [s.name for s in changed_symbols("a.sh", old, old.replace(b"scp", b"cp"))] == ["ship"]


@pytest.mark.parametrize(
    ("path", "old", "new", "is_same"),
    [
        ("a.py", "def f(n):\n  return f(n-1)", "def g(n):\n    return g(n - 1)", True),
        ("a.py", "def f(s):\n  s.a()", "class A:\n  @b\n  def g(s):\n    s.a()", True),
        ("a.py", 'def get(d):\n  "get"\n  d.get(1)', 'def at(d):\n  "get"\n  d.get(1)', True),
        ("a.py", "def f(n):\n  return 1", "def f(n):\n  return 2", False),
        ("a.ts", "const f = () => 1", "export const g = () => 1;", True),
        ("a.go", "// F adds.\nfunc F() { a++ }", "// G adds.\nfunc G() { a++ }", True),
        ("a.rs", "fn f() { a() }", "pub fn g() {\n    a()\n}", True),
        ("a.c", "static int f() { a(); }", "int g() { a(); }", True),
    ],
)
def test_a_body_is_known_under_another_name_and_layout(path, old, new, is_same):
    before, after = (outline(path, text.encode())[-1] for text in (old, new))
    assert (before.body_hash == after.body_hash) is is_same
