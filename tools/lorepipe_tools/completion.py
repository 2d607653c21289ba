"""Print the script that completes commitlore and every cl- tool in a shell.

Save it, and again after an upgrade:

  bash  commitlore completion bash > ~/.commitlore.bash   # source it in .bashrc
  zsh   commitlore completion zsh > ~/.commitlore.zsh     # source it in .zshrc
  fish  commitlore completion fish > ~/.config/fish/conf.d/commitlore.fish
"""

from argparse import Namespace
from importlib import import_module, metadata, resources

from lorepipe.cli import completion
from lorepipe.cli.completion import Flag, Usage, Value, read_usage
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.wire import Notice
from lorepipe_tools.verbs import VERBS, Verb

SHELLS = {"bash": completion.write_bash, "zsh": completion.write_zsh, "fish": completion.write_fish}


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("shell", type=str.lower, choices=SHELLS, metavar="SHELL", help="bash, zsh or fish")


def run(args: Namespace, out: Output) -> None:
    prelude = resources.files("lorepipe.cli") / "preludes" / f"prelude.{args.shell}"
    script = "\n".join([prelude.read_text("utf-8"), *SHELLS[args.shell](programs()), ""])
    if out.as_text:
        out.print(script)
    else:
        out.write(Notice("completion", script))


def programs() -> dict[str, Usage]:
    """Return the usage of every installed executable, by its name."""
    installed = metadata.distribution("lorepipe").entry_points
    tools = {each.name: _read_tool(each.module) for each in installed if each.name != "commitlore"}
    return {"commitlore": _read_front_door(), **tools}


def _read_front_door() -> Usage:
    verbs = {name: _read_verb(verb) for name, verb in VERBS.items()}
    every_verb = Flag(("--all",), "list every verb")
    verbs["help"] = Usage("explain a verb", [every_verb], [Value("VERB", "choices", tuple(VERBS))])
    # The journal's own flags are the common ones and --db: just those that may precede a verb.
    return Usage(flags=verbs["journal"].flags, verbs=verbs)


def _read_verb(verb: Verb) -> Usage:
    command = _read_tool(f"lorepipe_tools.{verb.module}")
    for word in verb.arguments:
        command = command.verbs.get(word, command)
    command.about = verb.summary
    return command


def _read_tool(module_name: str) -> Usage:
    module = import_module(module_name)
    build = module.tool.parser if isinstance(module.tool, Tool) else module.build_parser
    return read_usage(build(module_name))


tool = Tool(
    name="commitlore",
    about=__doc__,
    example='eval "$(commitlore completion bash)"',
    add_arguments=add_arguments,
    run=run,
)
