"""Each sample marks a symbol's first line with `<name` and its last with `name>`, after a `@@`."""

import argparse
import ast
import inspect
import random
import re

import pytest

from lorepipe.symbols.outline import LARGEST, changed_symbols, outline, symbols_in

SAMPLES = {
    "a.py": """
#!/usr/bin/env python
def top(): pass                      @@ <top top>
limit = 3  # On the limit.
@cached(                             @@ <Queue
    size=2)
class Queue:
    # On push.                       @@ <Queue.push
    @overload
    def push(self, a: int): ...      @@ Queue.push>
    async def push(self, a):         @@ <Queue.push
        text = "def fake(): pass"
        def größe():                 @@ <Queue.push.größe
            pass                     @@ Queue.push.größe> Queue.push> Queue>

# On nothing.

if windows:
    key = lambda a: a                @@ <key key>
""",
    "a.jsx": """
/** On the list. */                  @@ <List
export const List = memo(function Inner() {
  const pick = () => <a>it's</a>;    @@ <List.pick List.pick>
  const names = all.map((a) => a);
});                                  @@ List>
const doubled = all.map((a) => a), settings = { a: 1 };
Queue.prototype.push = function () {}; @@ <Queue.push Queue.push>
module.exports = {
  *walk() {},                        @@ <walk walk>
  "run": async () => {},             @@ <run run>
};
const api = {                        @@ <api
  get() {},                          @@ <api.get api.get>
};                                   @@ api>
export default class {               @@ <default
  #tick = () => {};                  @@ <default.#tick default.#tick>
}                                    @@ default>
""",
    "a.ts": """
@Injectable()                        @@ <Store
export abstract class Store<T> {
  @Input()                           @@ <Store.load
  load(): T { return <T>this.a; }    @@ Store.load>
  abstract save(): void;             @@ <Store.save Store.save>
}                                    @@ Store>
namespace Net {                      @@ <Net
  export function get(a: string): 1; @@ <Net.get Net.get>
  export function get(a: any) {}     @@ <Net.get Net.get>
}                                    @@ Net>
type Id = string;                    @@ <Id Id>
const run = (() => {}) as Runner;    @@ <run run>
""",
    "a.tsx": """
export const Row: FC<P> = () => <b/>; @@ <Row Row>
""",
    "a.go": """
package a
type (
    Set[T any] struct{}              @@ <Set Set>
    Sink interface {                 @@ <Sink
        Put()                        @@ <Sink.Put Sink.Put>
    }                                @@ Sink>
)
// Add adds.                         @@ <Set.Add
func (s *Set[T]) Add(a T) {
}                                    @@ Set.Add>
var now = func() {}                  @@ <now now>
""",
    "a.rs": """
//! On the file.
/// On the set.                      @@ <Set
#[derive(Debug)]
pub struct Set<T>(T);                @@ Set>
impl<T> Show for &a::Set<T> {        @@ <Set
    #[inline]                        @@ <Set.show
    fn show(&self) {}                @@ Set.show>
}                                    @@ Set>
mod other;
mod tests {                          @@ <tests
    macro_rules! ok { () => {} }     @@ <tests.ok tests.ok>
}                                    @@ tests>
""",
    "A.java": """
class Pool<T> {                      @@ <Pool
  Pool() {}                          @@ <Pool.Pool Pool.Pool>
  /** On take. */                    @@ <Pool.take
  @Override
  T take() { return null; }          @@ Pool.take>
  T take(int a) { return null; }     @@ <Pool.take Pool.take>
  record Slot(int a) {               @@ <Pool.Slot
    Slot {}                          @@ <Pool.Slot.Slot Pool.Slot.Slot>
  }                                  @@ Pool.Slot>
}                                    @@ Pool>
""",
    "a.c": """
#define TWICE(a) a + a               @@ <TWICE TWICE>
typedef struct {                     @@ <slot
  int (*free)(void *);
} slot;                              @@ slot>
int shut(int) __THROW __nonnull((1)); @@ <shut shut>
static int (*                        @@ <pick
pick(int new))(int) {
  for_each(a) { }
#ifdef A
  if (a) {
#else
  if (b) {
#endif
  }
}                                    @@ pick>
void last(void) {}                   @@ <last last>
""",
    "a.h": """
BEGIN_NAMESPACE
namespace a::b {
template <class T>                   @@ <a.b.Box
class API Box : public Base {
  ~Box();                            @@ <a.b.Box.~Box a.b.Box.~Box>
  T& operator [](int) { Lock l(m); } @@ <a.b.Box.operator[] a.b.Box.operator[]>
};                                   @@ a.b.Box>
template <class T>                   @@ <a.b.Box.size
int *Box<T>::size() const {}         @@ a.b.Box.size>
}
TEST(Box, Grows) {}                  @@ <Box.Grows Box.Grows>
auto less = [](int a) {};            @@ <less less>
""",
    "a.rb": """
require "set"
class Queue < Base                   @@ <Queue
  def self.empty?(a)                 @@ <Queue.empty?
    a
  end                                @@ Queue.empty?>
end                                  @@ Queue>
""",
    "a.sh": """
set -e
deploy() {                           @@ <deploy
  true
}                                    @@ deploy>
echo done
""",
    "A.cs": """
public class Pool                    @@ <Pool
{
    public int Take(int a)           @@ <Pool.Take
    {
    }                                @@ Pool.Take>
}                                    @@ Pool>
""",
    "a.md": """
# Setting up                         @@ <Setting up
```sh
# no heading
```                                  @@ Setting up>
""",
    "a.txt": """
Plain words,
on two lines.
""",
}


def source_of(path):
    return re.sub(r" +@@.*", "", SAMPLES[path]).lstrip()


def marked(path):
    found, starts = [], {}
    for number, line in enumerate(SAMPLES[path].lstrip().split("\n"), 1):
        marks = line.partition("@@ ")[2]
        for mark in [marks] if path.endswith(".md") else marks.split():
            if mark.startswith("<"):
                starts[mark[1:]] = number
            elif mark:
                found.append((mark[:-1], starts[mark[:-1]], number))
    return sorted(found)


def spans(symbols):
    return sorted((symbol.name, symbol.start, symbol.end) for symbol in symbols)


@pytest.mark.parametrize("path", SAMPLES)
def test_names_and_lines(path):
    assert spans(symbols_in(path, source_of(path).encode())) == marked(path)


@pytest.mark.parametrize("path", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(path, encoding):
    saved = source_of(path).replace("\n", "\r\n").encode(encoding)
    assert symbols_in(path, saved) == symbols_in(path, source_of(path).encode())


@pytest.mark.parametrize("path", SAMPLES)
def test_damaged_sources_give_symbols_within_the_file(path):
    chance, source = random.Random(7), source_of(path).encode()
    for _ in range(15):
        at = chance.randrange(len(source))
        damaged = source[:at] + chance.randbytes(2) + source[at + chance.randrange(30) :]
        for symbol in symbols_in(path, damaged):
            assert symbol.name
            assert 1 <= symbol.start <= symbol.end <= damaged.count(b"\n") + 1


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "def one():\n    pass\n\ndef bad(:\n    x = = 1\n\ndef two():\n    pass\n"),
        ("a.py", "def one():\n    pass\n\ndef bad():\n    x = f(1,\n\ndef two():\n    pass\n"),
        ("a.py", "def one():\n    pass\n\ndef bad()\n    x = [{\n\ndef two():\n    pass\n"),
        ("a.ts", "function one() {}\nfunction bad() { let = ; }\nfunction two() {}\n"),
        ("a.js", "function one() {}\nfunction bad() {\n  if (a) {\n}\nfunction two() {\n}\n"),
        ("a.go", "package a\nfunc one() {}\nfunc bad() {\n\tif a {\n}\nfunc two() {\n}\n"),
        ("a.rs", "fn one() {}\nfn bad() {\n    f(1,\n}\nfn two() {\n}\n"),
        ("a.c", "int one() {}\nint bad() {\n  if (a) {\n}\nint two() {\n}\n"),
    ],
)
def test_a_syntax_error_spares_the_other_functions(path, source):
    assert {"one", "bad", "two"} <= {symbol.name for symbol in outline(path, source.encode())}


def test_a_real_module_agrees_with_pythons_own_parser():
    def walk(node, prefix=""):
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.FunctionDef | ast.ClassDef):
                yield prefix + child.name, child.lineno, child.end_lineno
                yield from walk(child, f"{prefix}{child.name}.")
            else:
                yield from walk(child, prefix)

    source = inspect.getsource(argparse)
    found = outline("argparse.py", source.encode())
    for name, start, end in walk(ast.parse(source)):
        assert any(s.name == name and s.start <= start and s.end >= end for s in found), name


def test_files_that_no_grammar_reads():
    assert outline("Makefile", b"all:\n\ttrue\n") is None
    assert outline("a.py/py", b"") is None
    assert outline("a.py", b"#" * (LARGEST + 1)) is None
    assert symbols_in("a.ts", b"G\0function a() {}") == []


def test_deep_nesting_does_not_exhaust_the_stack():
    source = b"function a() {" * 5000 + b"}" * 5000 + b"\nfunction last() {}"
    assert outline("a.js", source)[-1].name == "last"


def test_a_closing_word_opens_no_section():
    assert symbols_in("a.rb", b"end\n" * 3) == []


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
