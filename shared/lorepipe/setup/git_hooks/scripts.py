"""The shell that git runs: our script, and the lines that call it from other people's files."""

import os
from shlex import quote, split

from lorepipe.decoding import decode
from lorepipe.hooks.git import REFUSAL_VARIABLE
from lorepipe.setup.git_hooks.table import Hook

CHAINED = ".lorepipe-chained"
"""Ends the name of a user's hook that ours runs first, and of the folder that it runs in."""
PRIVATE_FOLDER = "lorepipe-hooks"
"""In the git directory, but apart from the cache, which people delete."""

_MARK = "# lorepipe:git-hook:v1"
_REFUSED = 77  # Not 1, with which Python also reports a broken installation.

# A hook may find its helpers by `dirname $0` and its task by `basename $0`, in any language. So
# it runs under its own name, in a folder at the same depth that links to all its neighbours.
_RUN_THEIRS = f"""\
run_theirs() (
  LOREPIPE_CHAINING="$name $PWD" && export LOREPIPE_CHAINING
  mirror=$hooks{CHAINED}
  [ -d "$mirror" ] || mkdir "$mirror" 2>/dev/null || exec "$hooks/$name{CHAINED}" "$@"
  for file in "$hooks"/* "$hooks"/.[!.]*; do
    case $file in *.sample | *.partial) continue ;; esac
    [ -e "$file" ] && [ ! -e "$file{CHAINED}" ] || continue
    link=${{file##*/}} && link=$mirror/${{link%{CHAINED}}}
    [ "$link" -ef "$file" ] && continue
    rm -rf "$link"
    # A hook itself gets no symbolic link, which an interpreter would resolve to the longer name.
    case $file in
      *{CHAINED}) {{ [ ! -L "$file" ] && ln "$file" "$link"; }} || cp -Pp "$file" "$link" ;;
      *) ln -s "$file" "$link" ;;
    esac
  done 2>/dev/null
  [ -x "$mirror/$name" ] || exec "$hooks/$name{CHAINED}" "$@"
  "$mirror/$name" "$@"
  status=$?
  # What it wrote beside itself belongs with the real hooks.
  for file in "$mirror"/* "$mirror"/.[!.]*; do
    home=$hooks/${{file##*/}}
    [ -e "$file" ] && [ ! -L "$file" ] && [ ! -e "$home{CHAINED}" ] || continue
    if [ ! -e "$home" ] || [ -f "$home" ]; then mv -f "$file" "$home"; fi
  done
  exit $status
)"""


def script(hook: Hook, tool: str) -> bytes:
    """The whole hook. It names this machine's `tool`, so it never leaves the git directory."""
    keep = "input=$(cat && echo .)\n" if hook.reads_stdin else ""
    feed = 'printf %s "${input%.}" | ' if hook.reads_stdin else ""
    return os.fsencode(f"""\
#!/bin/sh
{_MARK}
# Written by `commitlore hooks install`. Your own hook goes in {hook.name}{CHAINED}.
name={hook.name}
tool={quote(tool.replace(os.sep, "/"))}

{_RUN_THEIRS}

{keep}case $0 in */*) hooks=${{0%/*}} ;; *) hooks=$(dirname -- "$0") ;; esac
if [ -x "$hooks/$name{CHAINED}" ]; then
  hooks=$(CDPATH='' cd -- "$hooks" && pwd -P)
  {feed}run_theirs "$@" || exit
fi

# A hook manager that we are running may call us too. Once is enough.
[ "${{LOREPIPE_CHAINING-}}" = "$name $PWD" ] && exit 0
{hook.idle_when} && exit 0
for tool in "$tool" "$(command -v cl-hook || command -v cl-hook.cmd)"; do
  [ -x "$tool" ] || continue
  {feed}{REFUSAL_VARIABLE}={_REFUSED} "$tool" git "$name" "$@"
  case $? in 0) exit 0 ;; {_REFUSED}) exit {int(hook.may_veto)} ;; 130) exit 130 ;; esac
done
echo "lorepipe: warning: cl-hook cannot run, so the $name hook was skipped;" \\
  "install lorepipe again, then run: commitlore hooks install" >&2
exit 0
""")


def is_ours(content: bytes) -> bool:
    return content.startswith(f"#!/bin/sh\n{_MARK}\n".encode())


def tool_of(content: bytes) -> str | None:
    """The `cl-hook` that an installed script names."""
    lines = (line for line in decode(content).split("\n") if line.startswith("tool="))
    try:
        return split(next(lines, "tool="))[0].removeprefix("tool=") or None
    except ValueError:
        return None


def call(hook: Hook, arguments: str = '"$@"') -> str:
    """One line that runs our script, and does nothing in a clone that has none."""
    path = f"$(git rev-parse --git-common-dir)/{PRIVATE_FOLDER}/{hook.name}"
    return f'lorepipe="{path}"; [ ! -x "$lorepipe" ] || "$lorepipe" {arguments} || exit'


def call_sharing_stdin(hook: Hook) -> str:
    """As `call`, for the top of a script whose own lines may read stdin too."""
    if not hook.reads_stdin:
        return call(hook)
    rewind = '[ -z "$lorepipe_input" ] || exec <<LOREPIPE\n$lorepipe_input\nLOREPIPE'
    return "\n".join(["lorepipe_input=$(cat)", rewind, call(hook), rewind])


def is_called_by(content: bytes, hook: Hook) -> bool:
    lines = (line for line in content.splitlines() if not line.lstrip().startswith(b"#"))
    return any(f"{PRIVATE_FOLDER}/{hook.name}".encode() in line for line in lines)
