import itertools
import tracemalloc

import pytest

from lorepipe.capture.distiller.distil import TRAILERS_PER_RECORD, distil
from lorepipe.capture.verify import verify
from lorepipe.transcripts.read import transcript_of
from lorepipe.transcripts.turns import Said, Turn
from lorepipe.wire import Draft

TRIED = "I tried a bloom filter, but it gave too many false positives."
CAVEAT = "One caveat: `flush_pages` holds the lock until the disk answers."


def person(text):
    return Turn(speaker="person", text=text, line=1)


def agent(text, **more):
    return Turn(speaker="agent", text=text, line=2, **more)


def edit(path):
    return agent("", kind="action", edited=[path])


def patch(path, *lines):
    return "\n".join([f"--- a/{path}", f"+++ b/{path}", "@@ -1 +1 @@", *lines, ""])


def drafted(*turns, diff=""):
    said = Said(list(turns))
    drafts = distil(said, diff)
    assert all(isinstance(line, Draft) for line in verify(drafts, said, diff, None))
    return [f"{t.key}: {t.value}" for draft in drafts for t in draft.trailers]


@pytest.mark.parametrize(
    ("turn", "trailer"),
    [
        (agent(TRIED), "Ruled-out: A bloom filter | it gave too many false positives"),
        (
            agent("I first tried `mmap`. It crashed on network drives, so I read in chunks."),
            "Ruled-out: `mmap` | It crashed on network drives",
        ),
        (
            person("don't use lodash, it doubles the bundle\nthen fix the footer"),
            "Ruled-out: lodash | it doubles the bundle",
        ),
        (
            agent("I chose SQLite over flat files because it survives a crash."),
            "Ruled-out: flat files | SQLite was chosen because it survives a crash",
        ),
        (
            agent("Switched from `pickle` to JSON because `pickle` breaks between versions."),
            "Ruled-out: `pickle` | `pickle` breaks between versions",
        ),
        (
            agent("The daemon clears its environment, so `TZ` would not help; I pass a flag."),
            "Ruled-out: `TZ` | The daemon clears its environment",
        ),
        (
            agent("Retrying in the client would lose orders."),
            "Ruled-out: Retrying in the client | would lose orders",
        ),
        (
            agent("## Alternatives considered\n\n- **Kafka** \u2014 needs a second cluster"),
            "Ruled-out: Kafka | needs a second cluster",
        ),
        (
            person("The installer must work without network access."),
            "Limit: The installer must work without network access",
        ),
        (
            agent("DynamoDB caps items at 400 KB, so the body goes elsewhere."),
            "Limit: DynamoDB caps items at 400 KB",
        ),
        (
            agent("I initially used a regex, but it backtracked on long inputs, so I parse."),
            "Ruled-out: A regex | it backtracked on long inputs",
        ),
        (
            agent("Redis was rejected because ops cannot host it."),
            "Ruled-out: Redis | ops cannot host it",
        ),
        (
            person("We decided against gRPC because browsers need a proxy for it."),
            "Ruled-out: gRPC | browsers need a proxy for it",
        ),
        (person("Constraint: no network at start-up."), "Limit: No network at start-up"),
        (agent(CAVEAT), "Warn: `flush_pages` holds the lock until the disk answers"),
        (
            person("Don't remove the sleep: the modem needs a pause after reset."),
            "Warn: Don't remove the sleep: the modem needs a pause after reset",
        ),
    ],
)
def test_a_plain_decision_is_drafted(turn, trailer):
    assert drafted(turn) == [trailer]


@pytest.mark.parametrize(
    "turn",
    [
        person("The page shows the id instead of the name because the join is wrong."),
        person("We should not touch any other files in this PR."),
        person("The dialog must have a close button."),
        person("Why not use a bloom filter? It would not need the disk."),
        person("# Plan\n\n" + "Add the step.\n" * 150 + "\nThe list must not show drafts."),
        agent("I tried a bloom filter."),
        agent("I tried the fix, but the test still fails with the same error."),
        agent("Passing an empty list would fail with an IndexError."),
        agent("The request was rejected because the token had expired."),
        agent("TypeScript doesn't allow that cast."),
        agent("I tried a bloom filter, but it didn't work."),
        agent("I tried to run the tests, but the database is not reachable."),
        agent("Maybe Firefox doesn't support the codec."),
        agent("Previously, saving a draft would lose its tags."),
        agent("Adding an index would fix the slow query."),
        agent("Reading the exit code would have qualified the wrong thing."),
        agent("Forcing it through would break the build."),
        person("I tried uploading a 2GB file but it hangs at 99%."),
        person("I tried the new export button but it doesn't do anything."),
        person("I tried adding an item to the cart but it duplicates the row."),
        person("We can't log in on staging."),
        person("Don't change the tests, they are correct."),
        person("Firefox doesn't render the sidebar correctly."),
        person("The API doesn't accept my token anymore."),
        person("The Dashboard doesn't render the chart."),
        person("Login won't work because the session cookie is missing."),
        person("The parser needs to support nested lists."),
        person("We can't use the app since the last deploy."),
        person("The check reads each row in turn. " * 6 + "Existence must not mean skip."),
        agent("I tried `npm test` but it crashed on a missing module."),
        agent("I can't use `gh` here because it is not authenticated."),
        agent("I didn't add a test because the change is only a comment."),
        agent("Saving twice would duplicate the row."),
        agent("I could reproduce the crash, but it takes several runs."),
        agent("One caveat: the tests were not run on Windows."),
        agent("Foreign key constraint: orders reference a deleted customer row."),
        agent("Restarting the server won't help because the config is cached on disk."),
        agent(f"```\n{TRIED}\n```\n> {TRIED}"),
        agent(f'The fixture says "{TRIED}"'),
        agent(TRIED, kind="thinking"),
        Turn(speaker="tool", kind="result", text=CAVEAT, line=1),
    ],
)
def test_a_near_miss_is_not(turn):
    assert drafted(turn) == []


def test_a_repeated_decision_is_drafted_once_in_its_last_words():
    again = agent("I didn't use a bloom filter because deletions are impossible in one.")
    assert drafted(agent(TRIED), again) == [
        "Ruled-out: A bloom filter | deletions are impossible in one"
    ]


def test_a_secret_costs_only_its_own_trailer():
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    leak = agent(f"I tried the token {token}, but it fails on forks.")
    assert drafted(leak, agent(TRIED)) == drafted(agent(TRIED))


def test_a_warning_about_code_that_did_not_survive_is_dropped():
    assert drafted(agent(CAVEAT), diff=patch("a.py", "+def flush_pages():"))
    assert not drafted(agent(CAVEAT), diff=patch("a.py", "-def flush_pages():", "+pass"))


def test_only_rulings_outlive_edits_that_are_not_in_the_diff():
    turns = person("Go on."), edit("/src/a.py"), agent(f"NixOS does not ship /bin/bash. {TRIED}")
    assert len(drafted(*turns, diff=patch("src/a.py", "+pass"))) == 2
    assert drafted(*turns, diff=patch("src/b.py", "+pass")) == drafted(agent(TRIED))


def test_what_the_diff_adopts_is_not_ruled_out():
    turn = agent("I didn't use `orjson` because it needs a compiler.")
    assert drafted(turn, diff=patch("a.py", "+# orjson needs a compiler", "+import json"))
    assert not drafted(turn, diff=patch("a.py", "+import orjson"))


def test_undoing_a_change_takes_its_warning_with_it():
    assert not drafted(person("Go on."), agent(CAVEAT), person("can you revert this change?"))


def test_plain_text_is_cited_by_its_own_lines():
    text = f"User: hello\n\nAssistant: Looking.\n\n{TRIED}\n"
    (draft,) = distil(transcript_of(text), "")
    assert [(cited.quote, cited.locator) for cited in draft.evidence] == [(TRIED, "L5-L5")]


def test_memory_does_not_grow_with_the_conversation():
    def turns(count):
        names = map("".join, itertools.product("bcdfghjklmnp", repeat=4))
        for name in itertools.islice(names, count):
            yield agent(f"I tried lib{name}, but it leaked file handles.")

    def peak(count):
        tracemalloc.start()
        drafts = distil(turns(count), "")
        assert len(drafts[0].trailers) == TRAILERS_PER_RECORD
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(1200) * 1.5 > peak(3600)
