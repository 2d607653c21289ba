"""Show a record, or a commit's records, with chain, evidence and fate.

The start of an id will do. What HEAD does not reach is looked for on the
other branches.
"""

from argparse import Namespace
from collections.abc import Iterator

from lorepipe.cli.input import parse_text
from lorepipe.cli.memory import add_memory_flags, open_memory
from lorepipe.cli.pager import choose_brush, page
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import list_branch_tips
from lorepipe.history.browse import MAX_LINKS, attach_chains, build_story
from lorepipe.history.memory import Memory
from lorepipe.protocol.screen import shown
from lorepipe.render import text
from lorepipe.wire import Notice, Record, Story

_NAMES_SHOWN = 5


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "name",
        nargs="?",
        default="HEAD",
        type=parse_text,
        metavar="ID|COMMIT",
        help="a record's id or ref, or a revision (default: HEAD)",
    )
    add("--no-pager", action="store_true", help="print straight to the terminal")
    add_memory_flags(parser)


def run(args: Namespace, out: Output) -> None:
    repo, name = Repository(), args.name.strip()
    memory = here = open_memory(repo, args, out)
    if not here.refs_among([name]) and (sha := repo.find_commit(name)):
        if not here.held([sha]):
            memory = open_memory(repo, args, out, tips=[sha])
        if not (records := memory.of_commits([sha])):
            out.write(Notice("no-records", f"commit {sha[:12]} has no record"))
    else:
        if not find_refs(name, here) and args.mine is None and here.find_mined_refs([name]):
            args.mine = True
            memory = here = open_memory(repo, args, out)
        if not find_refs(name, here):
            memory = open_memory(repo, args, out, tips=list_branch_tips(repo))
        records = memory.by_refs([choose_ref(name, memory)])
    if memory is not here and records:
        out.write(Notice("other-branch", f"HEAD does not reach {name}, so it has no say here"))
    attach_chains(memory, records)
    stories = [(record, build_story(memory, record)) for record in records]
    linked = (
        each for r, s in stories for each in (r.chain, s.supersedes, s.successors, s.followers)
    )
    if any(len(links) >= MAX_LINKS for links in linked):
        detail = f"links are followed for {MAX_LINKS} steps; show the last one to go on from there"
        out.write(Notice("long-chain", detail))
    if out.as_text:
        page(render_stories(stories), repo, out, verb=None if args.no_pager else "show")
    else:
        out.write_all(line for pair in stories for line in pair)
    out.count(commits=memory.commit_count, records=len(records))


def find_refs(name: str, memory: Memory) -> list[str]:
    refs = memory.refs()
    if exact := refs & {name, name.lower()}:
        return [min(exact)]
    return sorted(ref for ref in refs if name and ref.startswith(name.lower()))


def choose_ref(name: str, memory: Memory) -> str:
    from difflib import get_close_matches

    refs = find_refs(name, memory)
    if len(refs) == 1:
        return refs[0]
    if refs:
        some = ", ".join(map(shown, refs[:_NAMES_SHOWN]))
        raise LorepipeError(f"{len(refs)} ids start with {name}; write more of one, as in {some}")
    near = get_close_matches(name, sorted(memory.refs()), n=1, cutoff=0.8)
    advice = f"did you mean {shown(near[0])}?" if near else "commitlore log lists the records"
    raise LorepipeError(f"'{name}' names no record and no commit; {advice}")


def render_stories(stories: list[tuple[Record, Story]]) -> Iterator[str]:
    brush = choose_brush()
    for record, story in stories:
        rows = [*text.render_entry(record, brush, whole=True), *text.render_rows(story, brush)]
        yield "\n".join(rows) + "\n"


tool = Tool(
    name="commitlore show",
    about=__doc__,
    example="commitlore show r-cookie1",
    add_arguments=add_arguments,
    run=run,
)
