"""The runner of the manual's examples must be able to fail."""

import pytest

from testing.examples import agrees, run_page

SOUND = """\
<!-- setup
mkdir inner
-->
```sh
cd inner
cat >note <<'END'
two
lines
END
false  # exits 1
```

<!-- not run: network -->
```sh
false
```

```console
$ test -t 1 && cat note \\
>   note
two
...
lines
```
"""


def check(text, folder):
    (folder / "page.md").write_text(text)
    run_page(folder / "page.md", folder)


def test_a_page_runs_in_one_shell_on_a_terminal(tmp_path):
    check(SOUND, tmp_path)
    assert (tmp_path / "inner/note").read_text() == "two\nlines\n"


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```sh\ntrue\nfalse\n```\n", "page.md:3"),
        ("```sh\ntrue  # exits 1\n```\n", "exited 0"),
        ("```sh\nexit\n```\n", "left early"),
        ("```console\n$ echo one\ntwo\n```\n", "but the page shows"),
        ("<!-- setup\nfalse\ntrue\n-->\n", "exited 1"),
        ("<!-- not run: broken -->\n```sh\nfalse\n```\n", "unknown reason"),
    ],
)
def test_a_wrong_example_fails(tmp_path, page, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check(page, tmp_path)


def test_only_what_varies_is_forgiven():
    assert agrees("r-a 1234abc  2026-01-02\n", "r-a fedc987 2031-11-12")
    assert not agrees("one", "one two")
    assert not agrees("one ... two ... three", "one three two")
