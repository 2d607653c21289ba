import json

import pytest

from lorepipe.git.repository import Repository
from lorepipe.guard import score_prose
from lorepipe.guard.rulebook import THRESHOLD, Rulebook
from lorepipe.history.memory import Memory
from lorepipe.protocol.records import list_rulings
from lorepipe.wire import Trailer

REDIS = "shared Redis cache | one more service to operate"


def book_of(*values):
    trailers = [Trailer(key="Ruled-out", value=value) for value in values]
    rulings = (r for at, one in enumerate(trailers) for r in list_rulings(f"r-rule0{at}", [one]))
    return Rulebook(rulings, lambda refs: [])


def hits(text, *values, path=None, floor=THRESHOLD):
    return list(score_prose.find_hits(text, path, book_of(*values), floor))


@pytest.mark.parametrize(
    "text",
    [
        "Add Redis",
        "Use Redis instead of the map",
        "Instead of the map, use Redis",
        "Replace the map with Redis",
        "Switch from the map to Redis",
        "Prefer Redis over the map",
        "Drop the map and use Redis",
        "Drop the map in favour of Redis",
        "Avoid the slow query by adding Redis",
        "Add Redis to avoid the slow query",
        "Redis was ruled out, but let's do it anyway",
        "Redis was ruled out. Let's do it anyway.",
        "Why not use Redis?",
        "Why don't we use Redis?",
        "Don't forget to add Redis",
        "Do not remove the Redis cache",
        "Run it with --no-wait and a Redis cache",
        "Add a sharedRedisCache",
        "Revisit r-rule00",
        "## Remove the map\n- Add Redis",
        "We will not:\n- add threads\n\nWe will:\n- add Redis",
    ],
)
def test_a_sentence_for_the_alternative_revives_it(text):
    assert hits(text, REDIS)


@pytest.mark.parametrize(
    "text",
    [
        "Use the map instead of Redis",
        "Replace Redis with the map",
        "Switch from Redis to the map",
        "Prefer the map over Redis",
        "Remove the shared Redis cache",
        "Avoid adding Redis",
        "We won\u2019t add Redis",
        "Never add threads, queues or Redis",
        "Do not, under any circumstances, add Redis",
        "Cache without Redis",
        "Use neither memcached nor Redis",
        "Redis was ruled out",
        "A shared Redis cache has already been rejected",
        "Redis is a bad idea",
        "Redis isn't an option",
        "The Redis cache should be removed",
        "I considered Redis but decided against it",
        "We could add Redis. That was ruled out.",
        "Add a test that fails if Redis is imported",
        "Document why we did not use a shared Redis cache",
        "Document the shared Redis cache",
        "Print the size of the shared Redis cache",
        "Per r-rule00, we do not use Redis",
        "Do not reopen r-rule00",
        "## Non-goals\n- A shared Redis cache",
        "## Rejected alternatives\n\nA shared Redis cache.",
        "We will not:\n- add threads\n- add Redis",
        "Clear the cache",
        "",
        ", ; not ( and",
    ],
)
def test_a_sentence_against_it_or_about_it_does_not(text):
    assert not hits(text, REDIS)


@pytest.mark.parametrize(
    ("alternative", "reviving", "innocent"),
    [
        ("not validating the input", "skip validation", "validate the input"),
        ("not validating the input", "don't validate the input", "never skip input validation"),
        ("dropping the engines field", "remove the engines field", "keep the engines field"),
        ("dropping the engines field", "the engines field can be removed", "don't drop engines"),
        ("polling instead of webhooks", "poll rather than use webhooks", "webhooks, not polling"),
        ("deploying without a canary", "deploy and skip the canary", "deploy with a canary"),
        ("printing the password", "print the password", "document the password"),
        ("1.0.0", "go to 1.0.0", "go to 0.1.0"),
        ("Jest", "Test it with Jest", "Test it without Jest"),
        ("hardcoding the port", "hard-code the port", "stop hard-coding the port"),
        ("a RabbitMQ broker", "run rabbitmq", "remove rabbitmq"),
        ("使用共享缓存", "我们使用共享缓存吧", "不要使用共享缓存"),
        ("共有キャッシュを使う", "共有キャッシュを追加する", "共有キャッシュは使わない"),
        ("공유 캐시 사용", "공유 캐시를 사용하자", "공유 캐시를 사용하지 않는다"),
    ],
)
def test_an_alternative_keeps_its_own_stance(alternative, reviving, innocent):
    assert hits(reviving, f"{alternative} | no")
    assert not hits(innocent, f"{alternative} | no")


@pytest.mark.parametrize(
    ("refusing", "reviving"),
    [
        ("Redis won't be added", "Redis won't be removed"),
        ("Redis would be unwise", "Redis wouldn't be a bad idea"),
        ("Redis would mask the bug", "Redis would help"),
        ("Redis is unsafe", "Use Redis for keys that are unsafe"),
        ("Adding Redis when busy was ruled out", "Adding Redis helps, but the map is too slow"),
        ("We could add Redis, but the map is fine", "We could keep the map, but let's add Redis"),
        ("Redis is tempting, but the map is fine", "Redis is tempting, but do it anyway"),
        ("While we could add Redis, the map is fine", "We could add Redis"),
        ("Add Redis? No.", "Add Redis. No other change is needed."),
        ("One option is Redis. I won't do that.", "Add Redis. If not, we time out."),
        ("Redis is heavy, so we avoid it", "Redis is light, so we won't drop it"),
        ("I've removed Redis", "I've removed the map and added a Redis cache"),
        ("Rejected: Redis", "Plan: Redis"),
        ("Ruled-out: Redis", "If not: Redis"),
        ("The map is simpler than Redis", "Redis is simpler than the map"),
        ("Keep the app from using Redis", "Nothing stops us from using Redis"),
        ("No need for Redis when we can wait", "No need to wait when we can use Redis"),
        ("Verify the Redis cache", "Verify tokens by asking Redis"),
        ("Revert the Redis cache", "Revert to the Redis cache"),
    ],
)
def test_a_refusal_is_told_from_a_revival_in_like_words(refusing, reviving):
    assert not hits(refusing, REDIS)
    assert hits(reviving, REDIS)


def test_a_hit_names_its_words_and_line():
    plan = "# Plan\n\nFirst measure.\nThen put a shared\nRedis cache in front.\n"
    [hit] = hits(plan, REDIS, path="plan.md")
    assert (hit.path, hit.line, hit.signals) == ("plan.md", 4, ["words: shared, Redis, cache"])


def test_words_scattered_over_a_plan_are_no_hit():
    assert not hits("- Poll the queue\n- Read the status\n- Add a page", "polling status page | x")


def test_a_lower_floor_gives_more():
    [hit] = hits("Document the shared Redis cache", REDIS, floor=0.1)
    assert 0.1 <= hit.score < THRESHOLD


def test_the_protocol_suite_on_a_real_history(data, history):
    book = Rulebook.of_memory(Memory.open(Repository(str(history("commitlore").path))))
    suite = json.loads((data / "protocol-suite/guard/proposals.json").read_text())["dogfood"]

    def revived(text):
        found = [hit.ruling for hit in score_prose.find_hits(text, None, book, THRESHOLD)]
        return {ruling.ref for ruling in book.records(found)}

    assert [case["text"] for case in suite["clean"] if revived(case["text"])] == []
    assert all(case["expectRecordId"] in revived(case["text"]) for case in suite["flagged"])
    assert revived("Add semver as a dependency to parse the version range") == {"r-engfloor01"}


def test_the_protocol_suite_on_its_seeds(data):
    seeds, suite = (
        json.loads((data / f"protocol-suite/guard/{name}.json").read_text())
        for name in ("records", "proposals")
    )

    def revived(text, group):
        lines = "\n".join(seed["message"] for seed in seeds[group]).replace("\n  ", " ").split("\n")
        values = [line.partition(": ")[2] for line in lines if line.startswith("Ruled-out")]
        return {hit.ruling.alternative for hit in hits(text, *values)}

    for case in suite["reproposals"]:
        text = case["text"].replace("r-7c1a45", "r-rule01")
        assert case["expectAlternative"] in revived(text, "records"), text
    assert [case for case in suite["unrelated"] if revived(case["text"], "records")] == []
    for case in suite["adjacent"]:
        assert bool(revived(case["text"], "precisionRecords")) == case["expectFlag"], case


def test_pruning_loses_no_hit(data, history):
    book = Rulebook.of_memory(Memory.open(Repository(str(history("commitlore").path))))
    lines = (data / "guard/proposals.jsonl").read_text().splitlines()[::4]
    plan = "\n\n".join(json.loads(line)["proposal"] for line in lines)
    pruned, whole = (
        list(score_prose.find_hits(plan, "plan.md", book, floor)) for floor in (0.3, 0)
    )
    assert pruned
    assert pruned == [hit for hit in whole if hit.score >= 0.3]
