import pytest

from lorepipe.mining.documents import read_document

NYGARD = "# 7. Use Postgres\n\n## Status\n\n{}\n\n## Decision\n\nWe will use **Postgres**.\n"
MADR = """\
# Pick a queue

## Considered Options

* Kafka
* Redis streams
* Redis streams with a sidecar
* SQS (managed)

## Decision Outcome

{}

## Pros and Cons of the Options

### Kafka

* Good, because it scales
* Bad, because nobody can run it

```
## Decision
Chosen option: "Kafka"
```
"""
RST = """\
3. Store events
===============

Status
------

**Accepted** 2024-01-02

Decision
--------

Events go into an ``outbox`` table.

Rejected Alternatives
---------------------

Change data capture
~~~~~~~~~~~~~~~~~~~

It needs access to the binary log.
"""


def rejected(text):
    return [option.name for option in read_document(text).rejected]


@pytest.mark.parametrize(
    ("stated", "status"),
    [
        ("Accepted", "accepted"),
        ("Accepted\n\nSupersedes [2. Deprecated things](0002.md)", "accepted"),
        ("Partly superseded by [9](0009.md)", "accepted"),
        ("Proposed", "proposed"),
        ("Pending", "proposed"),
        ("[Proposed]", "proposed"),
        ("Not yet accepted", "proposed"),
        ("![proposed](https://example.com/badge.svg)", "proposed"),
        ("- [ ] Proposed\n- [x] Accepted\n- [ ] Deprecated", "accepted"),
        ("2020-01-01 proposed\n2020-02-01 accepted", "accepted"),
        ("Superseded by [9. Use SQLite](0009.md)", "retired"),
        ("Accepted\n\nSuperceded by [9](0009.md)", "retired"),
        ("Accepted, superseded by ADR 9", "retired"),
        ("~~Accepted~~ Deprecated", "retired"),
    ],
)
def test_the_status_under_a_heading(stated, status):
    document = read_document(NYGARD.format(stated))
    assert (document.status, document.title) == (status, "Use Postgres")
    assert document.decision == "We will use Postgres."


@pytest.mark.parametrize(
    "opening",
    [
        "---\nstatus: proposed\n---\n# T\n",
        "# T\n\n* Status: proposed\n",
        "# T\n\n**Status:** Draft\n",
        "# T\n\n| Status | Proposed |\n",
        "# T\n\n| Status | Date |\n|---|---|\n| Proposed | 2020 |\n",
        "T\n===\n\n:Status: proposed\n",
    ],
)
def test_the_status_in_a_field(opening):
    assert read_document(f"{opening}\n## Decision\n\nGo.\n").status == "proposed"


@pytest.mark.parametrize(
    ("outcome", "kept"),
    [
        ('Chosen option: "Redis streams", because Kafka is heavy.', ["Redis streams"]),
        ('Chosen option: "Redis streams with a sidecar".', ["Redis streams with a sidecar"]),
        ("Chosen option: option 4, because it is there.", ["SQS (managed)"]),
        ('Chosen option: "use SQS", because it is there.', ["SQS (managed)"]),
        ('Chosen option: a mix of "Kafka" and "SQS".', ["Kafka", "SQS (managed)"]),
        ("We will use SQS rather than Kafka.", ["SQS (managed)"]),
    ],
)
def test_every_option_but_the_chosen_is_rejected(outcome, kept):
    options = ["Kafka", "Redis streams", "Redis streams with a sidecar", "SQS (managed)"]
    assert rejected(MADR.format(outcome)) == [name for name in options if name not in kept]


@pytest.mark.parametrize(
    "outcome",
    [
        'Chosen option: "the cheap one".',
        "Kafka was too heavy for us. We go with the hosted one.",
        "We will move off Kafka, to Amazon's.",
        "We will not use Kafka.",
        "Option 1 would be too slow, so we keep what we have.",
    ],
)
def test_if_the_chosen_option_is_not_found_none_is_rejected(outcome):
    assert rejected(MADR.format(outcome)) == []


def test_options_in_a_table_and_names_that_differ_by_a_sign():
    table = "| Option | Verdict |\n|---|---|\n| C | unsafe |\n| C++ | fine |\n| C# | large |\n"
    document = read_document(f"# T\n\n## Options\n\n{table}\n## Decision\n\nWe will use C++.\n")
    assert document.rejected == [("C", "unsafe"), ("C#", "large")]


def test_a_reason_is_what_the_document_holds_against_the_option():
    [kafka, *_] = read_document(MADR.format('Chosen option: "SQS".')).rejected
    assert kafka == ("Kafka", "nobody can run it")


def test_restructured_text():
    document = read_document(RST)
    assert (document.title, document.status) == ("Store events", "accepted")
    assert document.decision == "Events go into an outbox table."
    assert document.rejected == [("Change data capture", "It needs access to the binary log.")]


def test_alternatives_are_rejected_unless_the_decision_is_among_them():
    listed = "\n## Alternatives considered\n\n- **MySQL**: no partial indexes\n- **{}**: fine\n"
    text = NYGARD.format("Accepted") + listed
    assert rejected(text.format("MongoDB")) == ["MySQL", "MongoDB"]
    assert rejected(text.format("Postgres")) == ["MySQL"]
