"""Show an agent the rulings near what it is about to do: a prompt, a plan, an install, a commit.

The guard finds what words can find. For the rest it makes a shortlist, and the agent's own model
does the reading. `commitlore.review` says whether that list is shown, or holds the work once.
"""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from lorepipe.briefing import CHARACTERS_PER_TOKEN, DEFAULT_BUDGET, receipt_of, word_rulings
from lorepipe.git.repository import Repository
from lorepipe.guard.check import Guard
from lorepipe.guard.proposal import Proposal
from lorepipe.history.memory import Memory
from lorepipe.hooks.agent import PARSING_SECONDS, Budgets, open_repository
from lorepipe.hooks.ledger import is_first_time, open_ledger
from lorepipe.hosts.events import Event, Host, Reply, Touch
from lorepipe.wire import Match, Ruling

Mode = Literal["tell", "ask", "off"]

_MODES: dict[str, Mode] = {"tell": "tell", "ask": "ask", "off": "off"}
_SHORTLISTED_FOR_A_DIFF = 8
_SHORTLISTED_FOR_WORDS = 16
_NEAR, _STRONG = 0.2, 0.6
_LONGEST_PROMPT = 20_000  # Of a longer one the ends are read. What is pasted lies between.
_MOST_NAMES = 32
_FILE_NAME = r"[\w.~/\\:@+-]++"
_WAY_ON = (
    "If it goes against one of these, tell the person before going on. Otherwise repeat the same"
    " call, and it will go through."
)


def read_mode(repo: Repository) -> Mode:
    """Read `commitlore.review`. A value that we do not know holds nothing up."""
    return _MODES.get(_read_setting(repo), "tell")


def answer_prompt(host: Host, event: Event, budgets: Budgets) -> Reply:
    """Give the rulings that a prompt may revive, and the records of the files that it names."""
    from lorepipe.transcripts.turns import typed_part

    if len(words := typed_part(event.words)) > _LONGEST_PROMPT:
        words = f"{words[: _LONGEST_PROMPT // 2]}\n\n{words[-_LONGEST_PROMPT // 2 :]}"
    reply, repo, memory = Reply(), open_repository(event.cwd), None
    if repo and words.strip():
        memory = Memory.open(repo, budget=budgets.index_seconds)
        matches = find_matches(memory, Proposal.from_words(words))
        reply = _warn("This request", matches, host, event, budgets, repo)
        if _read_setting(repo) not in _MODES and is_first_time(repo, event, "setting"):
            reply.problem = "commitlore.review is none of tell, ask and off, so tell is used"
    if not (files := list(map(Touch, dict.fromkeys(_find_named_files(words, event.cwd, repo))))):
        return reply
    from lorepipe.hooks.tool_use import answer_tool_use

    left = replace(budgets.after(reply.context), index_seconds=budgets.index_seconds / 2)
    return reply.followed_by(answer_tool_use(host, replace(event, files=files), left, memory))


def answer_plan(host: Host, event: Event, budgets: Budgets) -> Reply:
    """Check a plan that is put up for approval, and give its shortlist or hold it."""
    if not (repo := open_repository(event.cwd)):
        return Reply()
    may_hold = event.kind == "before-tool" and read_mode(repo) == "ask"
    if not (may_hold or host.hears(event)):
        return Reply()
    memory, plan = Memory.open(repo, budget=budgets.index_seconds), Proposal.from_words(event.plan)
    matches = find_matches(memory, plan)
    if may_hold:
        unheld = _unheld(repo, event, matches)
        if denial := hold("This plan", memory, event, plan, unheld, f"plan {event.plan}"):
            return Reply(denial=denial)
    if not host.hears(event):
        return Reply()
    reply = _warn("This plan", matches, host, event, budgets, repo)
    left = budgets.after(reply.context)
    return reply.followed_by(tell("this plan", memory, plan, host, event, left))


def answer_install(host: Host, event: Event, budgets: Budgets) -> Reply:
    """Check the packages that a command installs."""
    from lorepipe.guard.installs import find_installs

    if not (repo := open_repository(event.commands[-1].folder)):
        return Reply()
    may_hold = event.kind == "before-tool" and read_mode(repo) == "ask"
    if not (may_hold or host.hears(event)):
        return Reply()
    memory = Memory.open(repo, budget=budgets.index_seconds)
    proposal = Proposal.from_installs(find_installs(event.script))
    matches = find_matches(memory, proposal)
    if may_hold and (denial := hold_if_strong(memory, event, proposal, matches)):
        return Reply(denial=denial)
    return (
        _warn("This install", matches, host, event, budgets, repo) if host.hears(event) else Reply()
    )


def find_matches(memory: Memory, proposal: Proposal) -> list[Match]:
    """Run the guard within a hook's time, and with no judge."""
    return Guard(memory, budget=PARSING_SECONDS).check(proposal).matches


def tell(
    work: str, memory: Memory, proposal: Proposal, host: Host, event: Event, budgets: Budgets
) -> Reply:
    """Give the shortlisted rulings that the agent has not seen, unless reviews are off."""
    if read_mode(memory.repo) == "off" or not (nearest := _shortlist(memory, proposal)):
        return Reply()
    room = budgets.tokens_for(host, memory.repo.config)[0] * CHARACTERS_PER_TOKEN
    with open_ledger(memory.repo, event) as ledger:
        unseen = [ruling for ruling in nearest if receipt_of(ruling) not in ledger.receipts]
        text, receipts = word_rulings(f"Ruled out earlier, to check {work} against", unseen, room)
        ledger.receipts.update(receipts)
    return Reply(context=text if receipts else "")


def hold(
    work: str,
    memory: Memory,
    event: Event,
    proposal: Proposal,
    matches: Sequence[Match],
    occasion: str,
) -> str:
    """Return why the work is held: its matches and unseen rulings. An occasion is held once."""
    nearest = _shortlist(memory, proposal)
    with open_ledger(memory.repo, event) as ledger:
        known = ledger.receipts.union(map(receipt_of, matches))
        listed = [*matches, *(ruling for ruling in nearest if receipt_of(ruling) not in known)]
        if not (listed and is_first_time(memory.repo, event, occasion)):
            return ""
        lead = f"{work} is held once, to be checked against what was ruled out earlier"
        text, receipts = word_rulings(lead, listed, DEFAULT_BUDGET * CHARACTERS_PER_TOKEN)
        ledger.receipts.update(receipts)
    return f"{text}\n{_WAY_ON}"


def hold_if_strong(
    memory: Memory, event: Event, proposal: Proposal, matches: Sequence[Match]
) -> str:
    """Hold an edit or install that strongly matches a ruling which has held nothing yet."""
    strong = _unheld(memory.repo, event, [match for match in matches if match.score >= _STRONG])
    if not strong:
        return ""
    return hold("This change", memory, event, proposal, strong, f"change {receipt_of(strong[0])}")


def _read_setting(repo: Repository) -> str:
    return (repo.config.get("commitlore.review") or "tell").strip().lower()


def _unheld(repo: Repository, event: Event, matches: Sequence[Match]) -> list[Match]:
    return [match for match in matches if is_first_time(repo, event, receipt_of(match))]


def _shortlist(memory: Memory, proposal: Proposal) -> Sequence[Ruling]:
    if not (proposal.words or proposal.files):
        return []
    count = _SHORTLISTED_FOR_WORDS if proposal.words else _SHORTLISTED_FOR_A_DIFF
    guard = Guard(memory, budget=PARSING_SECONDS)
    nearest = guard.shortlist(proposal, count).candidates
    # A short rulebook can be read whole. From a long one, distant rulings come by chance.
    return [each for each in nearest if guard.ruling_count <= count or each.score >= _NEAR]


def _warn(
    work: str,
    matches: Sequence[Match],
    host: Host,
    event: Event,
    budgets: Budgets,
    repo: Repository,
) -> Reply:
    """Give the matches that this kind of work has not had yet."""
    if not matches:
        return Reply()
    tokens, problem = budgets.tokens_for(host, repo.config)
    with open_ledger(repo, event) as ledger:
        due = [match for match in matches if f"{work} {receipt_of(match)}" not in ledger.receipts]
        lead = f"{work} may revive what was ruled out"
        text, receipts = word_rulings(lead, due, tokens * CHARACTERS_PER_TOKEN)
        ledger.receipts.update(receipts, (f"{work} {receipt}" for receipt in receipts))
    return Reply(context=text, problem=problem)


def _find_named_files(words: str, cwd: str, repo: Repository | None) -> Iterator[str]:
    """Yield the files that text names: by a path, or by the end of only one tracked path."""
    quoted = re.findall(r"""[`"']([^`"'\n]{1,200}+)[`"']""", words)
    names = (re.split(r":\d", name)[0].rstrip(".:") for name in re.findall(_FILE_NAME, words))
    endings = []
    for name in dict.fromkeys([*quoted, *(name.lstrip("@") for name in names)]):
        folders = (cwd, repo.directory) if repo else (cwd,)
        paths = (os.path.join(folder, os.path.expanduser(name)) for folder in folders)
        # A plain word such as "test" may happen to be a script's name.
        if name.isalpha() and name.islower() and name not in quoted:
            continue
        if path := next(filter(os.path.isfile, paths), None):
            yield path
        elif re.fullmatch(r"\w[\w/.+-]+\.[A-Za-z]\w{0,9}", name) and ".." not in name:
            endings.append(name)
    if repo and endings:
        from lorepipe.git.worktree import list_tracked

        tracked = list_tracked(repo)
        for ending in endings[:_MOST_NAMES]:
            if len(found := [path for path in tracked if path.endswith(f"/{ending}")]) == 1:
                yield os.path.join(repo.directory, found[0])
