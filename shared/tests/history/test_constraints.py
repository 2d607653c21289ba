import pytest

from lorepipe.history.constraints import list_bullets


@pytest.mark.parametrize(
    "title",
    [
        "## Key Architectural Constraints",
        "## 3. key architectural constraints (read first) ##",
        "Key Architectural Constraints\n---",
    ],
)
def test_bullets_are_those_of_the_section(title):
    body = "- one\n  wrapped\n  * two\n\nProse.\n```\n# code\n- code\n```\n<!--\n- hidden\n-->\n"
    page = f"# Agents\n- before\n\n{title}\n{body}### More\n1. three\n* * *\n## Next\n- after\n"
    assert [text for _, text in list_bullets(page)] == ["one wrapped", "two", "three"]


def test_a_bold_line_is_a_title_too():
    assert list_bullets("**Key Architectural Constraints:**\n- one\n\n**Style**\n- no\n") == [
        (2, "one")
    ]
