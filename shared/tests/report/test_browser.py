"""The HTML report as its reader meets it. `nox -s browser` runs these."""

import json

import pytest

from testing.browser import chromium, expect, watched_page
from testing.repo import Repo
from testing.shell import run

MARKUP = "</script><!--<script><img src=x onerror=console.log(1)> <b>bold</b> &amp; $data"
GRACE = "Grace <grace@example.com>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page


def save(folder, report):
    assert report.stdout.startswith("<!doctype html>"), report.stderr
    (folder / "report.html").write_text(report.stdout, encoding="utf-8")
    return (folder / "report.html").as_uri()


def of_repo(folder, repo, *options):
    return save(folder, repo.run("cl-report", "--format=html", *options))


def of_stream(folder, *lines):
    stream = "".join(f"{json.dumps(line)}\n" for line in lines)
    return save(folder, run("cl-report", "--format=html", stdin=stream))


def record(ref, *trailers, **fields):
    said = [{"key": key, "value": value} for key, value in trailers or [("Limit", "small")]]
    return {"type": "record", "ref": ref, "sha": None, "trailers": said, **fields}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    repo = Repo.init(folder / "shop")
    repo.git("config", "commitlore.trustedAuthor", "grace@example.com")
    decisions = [
        ("r-cookie", "src/auth/session.py", "Ruled-out: Redis (c++ client) | one more server"),
        ("r-tokens", "src/auth/token.py", "Limit: tokens last an hour\nSupersedes: r-cookie"),
        ("r-rotate", "src/keys.py", "Warn: rotate slowly\nFollows: r-tokens\nVerified: in Zürich"),
        ("r-manual", "docs/index.md", "Limit: one page\nProvenance: authored"),
    ]
    for day, (ref, path, says) in enumerate(decisions, 1):
        author = GRACE if ref == "r-manual" else None
        repo.record(ref, path, says=says, date=f"2026-03-0{day}T12:00:00Z", author=author)
    return of_repo(folder, repo)


def listed(page, *refs):
    expect(page.locator("#list .title")).to_have_text([f"Decide {ref}" for ref in refs])


def totals(page):
    names, counts = (page.locator(f"#totals {tag}").all_inner_texts() for tag in ("dt", "dd"))
    return dict(zip(names, (int(count.replace(",", "")) for count in counts), strict=True))


def many(tmp_path):
    days = (f"{2020 + n // 12}-{n % 12 + 1:02}-15T12:00:00Z" for n in range(100))
    records = (
        record(f"r-{n:06}", committed_at=day, author=GRACE, paths=[f"package-{n % 9}/a.py"])
        for n, day in enumerate(days)
    )
    return of_stream(tmp_path, *records)


def test_records_in_force_come_newest_first_and_retired_ones_on_request(page, shop):
    page.goto(shop)
    listed(page, "r-manual", "r-rotate", "r-tokens")
    expect(page.locator("article").last).to_contain_text("in force")
    page.get_by_text("show 1 retired too").click()
    listed(page, "r-manual", "r-rotate", "r-tokens", "r-cookie")
    expect(page.locator("article").last).to_contain_text("supersededby r-tokens")


@pytest.mark.parametrize(
    ("query", "refs"),
    [
        ("redis SERVER", ["r-cookie"]),
        ("(c++", ["r-cookie"]),
        ('"one page"', ["r-manual"]),
        ("src/auth", ["r-tokens", "r-cookie"]),
        ("ZÜRICH", ["r-rotate"]),
        ("redis hour", []),
    ],
)
def test_search_takes_words_literally_and_shows_where_they_are(page, shop, query, refs):
    page.goto(f"{shop}#?lifecycle=all")
    page.get_by_label("Search").fill(query)
    listed(page, *refs)
    expect(page.locator("article:has(mark)")).to_have_count(len(refs))


@pytest.mark.parametrize(
    ("name", "value", "ref"),
    [
        ("Key", "Warn", "r-rotate"),
        ("Lifecycle", "superseded", "r-cookie"),
        ("Trust", "directive", "r-manual"),
        ("Author", GRACE, "r-manual"),
    ],
)
def test_a_filter_survives_a_reload_and_can_be_cleared(page, shop, name, value, ref):
    page.goto(shop)
    page.get_by_label(name, exact=True).select_option(value)
    page.reload()
    listed(page, ref)
    page.get_by_text("Clear filters").click()
    expect(page.locator("#count")).to_have_text("3 decisions")


def test_the_timeline_selects_a_period(page, shop):
    page.goto(shop)
    page.get_by_label("2026-03-02: 1 decision").click()
    listed(page, "r-tokens")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    listed(page, "r-rotate")
    page.get_by_label("2026-03-04: 1 decision").click(modifiers=["Shift"])
    listed(page, "r-manual", "r-rotate")


def test_the_map_opens_folders_and_back_returns(page, shop):
    page.goto(f"{shop}#?lifecycle=all")
    source, docs = page.get_by_label("src/: 3 decisions"), page.get_by_label("docs/: 1 decision")
    areas = [box["width"] * box["height"] for box in (source.bounding_box(), docs.bounding_box())]
    assert areas[0] == pytest.approx(3 * areas[1], rel=0.02)
    source.click()
    page.get_by_label("auth/: 2 decisions").click()
    listed(page, "r-tokens", "r-cookie")
    page.go_back()
    listed(page, "r-rotate", "r-tokens", "r-cookie")


def test_a_record_counts_once_in_a_folder_and_for_all_below_its_scope(page, tmp_path):
    both = record("r-both", paths=["src/a/one.py", "src/a/two.py"])
    others = record("r-wide", paths=["src"]), record("r-namesake", paths=["src2/a/one.py"])
    page.goto(of_stream(tmp_path, both, *others))
    page.get_by_label("src/: 2 decisions").click()
    expect(page.locator("#wide")).to_have_text("+1 on all of it")
    page.get_by_label("a/: 2 decisions").click()
    expect(page.locator("#list .title")).to_have_text(["r-both", "r-wide"])


def test_chains_run_from_the_oldest(page, shop):
    page.goto(shop)
    page.get_by_role("button", name="Supersessions").click()
    listed(page, "r-cookie", "r-tokens")
    page.get_by_role("button", name="Chains").click()
    listed(page, "r-cookie", "r-tokens", "r-rotate")


def test_a_chain_may_loop_or_name_what_is_missing(page, tmp_path):
    first = record("r-first", ("Follows", "r-second"), ("Follows", "r-gone"))
    second = record("r-second", ("Follows", "r-first"), ("Follows", "r-second"))
    page.goto(of_stream(tmp_path, first, second) + "#?view=chains")
    expect(page.locator(".step")).to_have_count(3)
    expect(page.locator(".step").first).to_contain_text("not in this report")


def test_a_fragment_opens_its_record_whatever_the_filters(page, shop):
    page.goto(f"{shop}#r-cookie?lifecycle=active")
    detail = page.get_by_role("dialog")
    expect(detail).to_contain_text("one more server")
    detail.get_by_role("link", name="Decide r-tokens").click()
    expect(detail.locator("h3")).to_have_text("Decide r-tokens")
    page.keyboard.press("Escape")
    expect(page).to_have_url(f"{shop}#?lifecycle=active")
    page.goto(f"{shop}#%E0%?view=constructor&from=never")
    expect(detail).to_contain_text("does not hold that record")


def test_the_keyboard_reaches_a_record_and_returns_to_it(page, shop):
    page.goto(f"{shop}#?lifecycle=all")
    page.keyboard.type("/src/\njjk\n")
    expect(page.locator("dialog h3")).to_have_text("Decide r-tokens")
    page.keyboard.press("Escape")
    expect(page.locator("#list :focus")).to_have_text("Decide r-tokens")


def test_the_theme_follows_the_system_until_it_is_switched(page, shop):
    page.goto(shop)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.get_by_label("Switch between dark and light").click()
    assert page.evaluate(background) == light
    page.reload()
    assert page.evaluate(background) == light


def test_long_words_fit_a_phone(page, tmp_path):
    word = "w" * 300
    long = record("r-long", ("Limit", word), subject=word, author=word, paths=[f"{word}/{word}"])
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(of_stream(tmp_path, long) + f"#?path={word}")
    expect(page.locator("article")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_text_stays_text_in_every_field(page, tmp_path):
    trailers = [(key, MARKUP) for key in ("Limit", "Ruled-out", "Follows", "__proto__", MARKUP)]
    trailers += [("Evidence", "javascript:console.log(1)"), ("Warn", "safe\u202eexe")]
    fields = dict.fromkeys(("subject", "author", "sha", "committed_at", "superseded_by"), MARKUP)
    marked_up = record(MARKUP, *trailers, paths=[MARKUP, "__proto__"], flags=[MARKUP], **fields)
    page.goto(of_stream(tmp_path, marked_up, {"type": "gap", "reason": "x", "detail": MARKUP}))
    expect(page.locator("#gaps p")).to_have_text(MARKUP)
    page.locator("#list .title").click()
    expect(page.locator("dialog h3")).to_have_text(MARKUP)
    expect(page.locator("dialog")).to_contain_text("safe\\u202eexe")
    expect(page.locator("img, b, a:not([href^='#'])")).to_have_count(0)
    expect(page.locator("script")).to_have_count(2)


def test_a_repository_without_records_says_so(page, repo, tmp_path):
    repo.commit("Start", "a.py")
    page.goto(of_repo(tmp_path, repo))
    expect(page.get_by_text("No decisions to show")).to_be_visible()
    expect(page.get_by_label("Search")).to_be_hidden()
    expect(page.locator("#empty")).to_contain_text("commitlore report --mine")
    expect(page.locator("#empty")).to_contain_text("commitlore record")


def test_a_range_shows_its_findings(page, repo, tmp_path):
    repo.commit("Start", "a.py")
    repo.record("r-wipeout", "a.py", says="Undo: permanent\nBlast: huge")
    page.goto(of_repo(tmp_path, repo, "--range=HEAD~..HEAD"))
    expect(page.locator("#findings")).to_contain_text("Blast: huge")
    expect(page.locator("#findings")).to_contain_text("r-wipeout needs a person's approval")
    page.locator("#findings").get_by_role("link", name="r-wipeout").click()
    expect(page.locator("dialog h3")).to_have_text("Decide r-wipeout")


def test_a_range_sums_up_marks_its_own_records_and_hides_no_revival(page, repo, tmp_path):
    repo.record("r-redis1", "a.py", says="Ruled-out: Redis | one more server")
    repo.record("r-before", "a.py")
    repo.git("tag", "start")
    repo.commit(
        "Invalid\n\n" + "".join(f"Blast: huge{n}\nRecord-Id: r-bad{n:03}\n\n" for n in range(30))
    )
    repo.write("a.py", "import redis\n")
    repo.record("r-branch", says="Limit: large\nSupersedes: r-before")
    page.goto(of_repo(tmp_path, repo, "--range=start..HEAD"))
    expect(page.locator("#verdict")).to_have_text("30 violations, 1 guard match.")
    expect(page.locator(".finding").first).to_contain_text("Ruled out by r-redis1")
    expect(page.locator(".finding code").first).to_contain_text("commitlore retire r-redis1")
    expect(page.locator("article:has-text('r-branch')")).to_contain_text("recorded in this change")
    page.get_by_role("link", name="1 decision retired by this change").click()
    listed(page, "r-before")


def test_a_clean_range_says_so(page, repo, tmp_path):
    repo.record("r-first1", "a.py")
    repo.commit("Plain", "a.py")
    page.goto(of_repo(tmp_path, repo, "--range=HEAD~..HEAD"))
    expect(page.locator("#verdict")).to_contain_text("No violations, guard matches")


def test_records_that_share_a_ref_each_open_their_own_detail(page, tmp_path):
    twins = (record("r-same", sha=digit * 40, subject=f"Commit {digit}") for digit in "12")
    page.goto(of_stream(tmp_path, *twins))
    for digit in "21":
        page.locator("#list").get_by_role("link", name=f"Commit {digit}").click()
        page.reload()
        expect(page.locator("dialog h3")).to_have_text(f"Commit {digit}")
        page.keyboard.press("Escape")


def test_the_totals_follow_the_filters_and_a_withheld_record_may_have_any_key(page, tmp_path):
    records = (
        record("r-warned", ("Warn", "slow"), paths=["src/core/a.py"]),
        record("r-hidden", trust="blocked", trailers=[], paths=["src/core/a.py"]),
        record("r-former", ("Warn", "old"), lifecycle="superseded", paths=["src/core/a.py"]),
        record("r-beside", ("Warn", "far"), paths=["src/other.py"]),
    )
    page.goto(of_stream(tmp_path, *records) + "#?path=./src/core/&key=warn")
    assert totals(page) == {"decisions": 2, "in force": 2, "withheld": 1, "warning": 1}


def test_a_card_says_how_its_record_stands_and_where_it_came_from(page, tmp_path):
    records = (
        record("r-undone", flags=["reverted"]),
        record("r-mined1", origin="adr", document="docs/adr/0001.md"),
        record("r-backed", author="Ada <ada@example.com>", decided_by=GRACE),
        record("r-toppled", lifecycle="superseded", retired_by_claim=True),
    )
    page.goto(of_stream(tmp_path, *records) + "#?lifecycle=all")
    undone, mined, backed, toppled = page.locator("article").all()
    expect(undone).not_to_contain_text("in force")
    expect(undone).to_have_css("border-style", "dashed")
    expect(mined).to_contain_text("mined from a decision documentdocs/adr/0001.md")
    expect(backed).to_contain_text("decided by Grace, written down by Ada")
    expect(toppled).to_contain_text("a directive, retired by a claim")
    page.get_by_label("Origin").select_option("adr")
    expect(page.locator("#list .title")).to_have_text(["r-mined1"])


def test_a_record_declared_twice_is_credited_to_both(page, repo, tmp_path):
    repo.record("r-twice1", "a.py", author=GRACE)
    repo.record("r-twice1", "a.py")
    for address in (
        lambda: of_repo(tmp_path, repo),
        lambda: save(tmp_path, repo.sh("cl-context | cl-report --format html")),
    ):
        page.goto(address())
        expect(page.locator("article")).to_contain_text("Grace, declared again by Ada")


def test_back_returns_to_each_view_and_to_the_place_in_it(page, tmp_path):
    page.goto(many(tmp_path))
    page.get_by_label("Key", exact=True).select_option("Limit")
    page.get_by_text("Show more (60 left)").click()
    card = page.locator("article").nth(70)
    card.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    card.locator("a.path").click()
    page.get_by_label("Search").press_sequentially("r-000002")
    expect(page.locator("#count")).to_have_text("1 decision")
    page.go_back()
    expect(page.locator("#count")).to_have_text("11 decisions")
    page.go_back()
    expect(page.locator("article")).to_have_count(80)
    assert page.evaluate("scrollY") == place


def test_a_phone_shows_results_first_and_can_choose_any_period(page, tmp_path):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(many(tmp_path))
    expect(page.locator("article").first).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Filters").click()
    expect(page.locator("#unit")).to_contain_text("by quarter")
    overflows = (
        "tile => tile.scrollHeight > tile.clientHeight || tile.scrollWidth > tile.clientWidth"
    )
    assert {tile.evaluate(overflows) for tile in page.locator(".tile").all()} == {False}
    page.get_by_label("Month").select_option("2020-02")
    expect(page.locator("#list .title")).to_have_text(["r-000001"])
    expect(page.get_by_label("To", exact=True)).to_have_value("2020-02-29")
    page.get_by_label("To", exact=True).fill("2020-04-30")
    expect(page.locator("#count")).to_have_text("3 decisions")
    expect(page.locator("#extent")).to_have_text("2020-02-15 to 2020-04-15 · 1 author")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_odd_dates_all_find_a_place(page, tmp_path):
    dates = ["1970-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "2026-01-01T01:00:00+09:00", None]
    page.goto(of_stream(tmp_path, *(record(f"r-{d}", committed_at=d) for d in dates)))
    expect(page.locator(".bar:has(span)")).to_have_count(3)
    expect(page.locator("article").nth(1)).to_contain_text("2025-12-31")
    page.locator(".bar").last.click()
    expect(page.locator("#count")).to_have_text("1 decision")


def test_ten_thousand_records_in_one_chain_keep_the_page_small(page, tmp_path):
    records = (
        record(f"r-{n:06}", ("Follows", f"r-{n + 1:06}"), paths=[f"part{n}/a.py"])
        for n in range(10_000)
    )
    address = of_stream(tmp_path, *records)
    for fragment in ("#?view=chains", "#r-005000", "#"):
        page.goto(address + fragment)
        assert page.locator("body *").count() < 3000
    page.get_by_text("Show more (9,960 left)").click()
    expect(page.locator("article")).to_have_count(80)
    page.get_by_label("Search").fill("part9999/")
    expect(page.locator("#count")).to_have_text("1 decision")


def test_the_commitlore_history_agrees_with_the_queries(page, history, tmp_path):
    repo = history("commitlore")
    address = of_repo(tmp_path, repo)
    for folder, key in ("src/core/", "Ruled-out"), ("test", "warn"), (".", "Limit"):
        page.goto(f"{address}#?path={folder}&key={key}")
        count = len(repo.run("cl-context", folder, "--key", key).refs)
        expect(page.locator("#count")).to_have_text(f"{count} decisions")
        assert totals(page)["decisions"] == count
    page.goto(f"{address}#?lifecycle=all")
    records = repo.run("cl-context", "--all").of("record")
    expect(page.locator("#count")).to_have_text(f"{len(records)} decisions")
    in_source = [r for r in records if any(path.startswith("src/") for path in r["paths"])]
    expect(page.get_by_label(f"src/: {len(in_source)} decisions")).to_be_visible()
    page.get_by_role("button", name="Supersessions").click()
    retired = [r for r in records if r["lifecycle"] == "superseded"]
    expect(page.locator(".step.superseded")).to_have_count(len(retired))
