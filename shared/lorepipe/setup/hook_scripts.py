"""The git hooks that we install, and the shell scripts that git runs for them.

Each script first tests, in `sh`, whether there is anything to do, since a rebase runs it for every
commit. Only then does it start the handler in `lorepipe.hooks.git`.
"""

import os
from shlex import quote, split
from typing import NamedTuple

from lorepipe.files import State
from lorepipe.hooks.git.run import REFUSAL_VARIABLE
from lorepipe.rewrites import squash_state
from lorepipe.text import decode

CHAINED = ".lorepipe-chained"
"""Ends the name of a user's hook that ours runs first, and of the folder that it runs in."""

EDITED_LIST = "edited-v1"
"""Lies beside our private scripts, and lists other people's files that have lines of ours."""
_MARK = "# lorepipe:git-hook:v1"
_REFUSED = 77  # Not 1, with which Python also reports a broken installation.


class Hook(NamedTuple):
    """A git hook that we install."""

    name: str
    purpose: str
    reads_stdin: bool = False
    may_veto: bool = False
    is_optional: bool = False
    """Where someone else's file keeps git from running it, the others are still installed."""
    idle_when: str = "false"
    """A POSIX `sh` test of the hook's arguments. If it holds, Python is not started."""


_FIND_GIT_DIR = """\
git_dir=${GIT_DIR:-.git}
  [ -f "$git_dir/HEAD" ] || git_dir=$(git rev-parse --git-dir) || return 1"""
"""Hooks start at the top of the work tree, so this seldom costs a process."""

# By post-commit, git may have forgotten what it picked.
_REMEMBER_PICK = f"""remember_pick() {{
  {_FIND_GIT_DIR}
  [ -d "$git_dir/rebase-merge" ] || [ -d "$git_dir/rebase-apply" ] && return
  for file in "$git_dir/{State.PICKED}" "$git_dir/{State.PROPOSED}"; do
    [ ! -e "$file" ] || rm -f "$file"
  done
  [ -f "$git_dir/MERGE_MSG" ] && [ ! -f "$git_dir/MERGE_HEAD" ] || return
  if picked=$(git rev-parse --quiet --verify CHERRY_PICK_HEAD); then
    echo "$picked" >"$git_dir/{State.PICKED}"
  elif [ ! -f "$git_dir/SQUASH_MSG" ] && {{
    [ -e "$git_dir/REVERT_HEAD" ] || [ -d "$git_dir/reftable" ] ||
      ! grep -q '^This reverts' "$git_dir/MERGE_MSG"
  }}; then
    cp "$git_dir/MERGE_MSG" "$git_dir/{State.PROPOSED}"
  fi
}}
remember_pick
"""

# Stashing and unstaging are resets too, to HEAD.
_NOTHING_RECOMMITTED = f"""nothing_recommitted() {{
  {_FIND_GIT_DIR}
  [ -d "$git_dir/rebase-merge" ] || [ -d "$git_dir/rebase-apply" ] && return 0
  for file in {State.PICKED} {State.PROPOSED} {State.UNDONE}; do
    [ -e "$git_dir/$file" ] && return 1
  done
  [ -f "$git_dir/ORIG_HEAD" ] || [ -d "$git_dir/reftable" ] || return 0
  git log -g --skip=1 -20 --no-show-signature --format=%gs HEAD -- 2>/dev/null | {{
    while read -r action; do
      case $action in
        "reset: moving to HEAD" | "checkout: "*) ;;
        "reset: "*) exit 1 ;;
        *) exit 0 ;;
      esac
    done
  }}
}}
nothing_recommitted"""

_ANY_NOTES = "git for-each-ref --count=1 refs/notes/commitlore 'refs/notes/remotes/**/commitlore'"

# A record can be stranded only in a note, or in a message that HEAD does not reach.
_NOTHING_UNREACHED = f"""nothing_unreached() {{
  {_FIND_GIT_DIR}
  [ ! -s "$git_dir/{State.WATCHED}" ] && [ -z "$({_ANY_NOTES})" ] &&
    [ -z "$(
    git rev-list --max-count=1 --all --reflog --basic-regexp --grep='^ *[A-Za-z-]*[:(]' \\
      --ignore-missing ORIG_HEAD $(cat "$git_dir/{State.SEEN}" 2>/dev/null) --not HEAD --
  )" ] || return 1
  {{ mkdir -p "$git_dir/{State.FOLDER}" &&
    git rev-parse HEAD >"$git_dir/{State.SEEN}"; }} 2>/dev/null
  return 0
}}
nothing_unreached"""

# A commit on top of the last one seen strands nothing, unless it changes a file for which an
# unreached commit has a record. After an amend, post-rewrite has yet to carry the records.
_NOTHING_STRANDED = f"""nothing_stranded() {{
  {_FIND_GIT_DIR}
  [ -d "$git_dir/rebase-merge" ] || [ -d "$git_dir/rebase-apply" ] && return 0
  seen=$git_dir/{State.SEEN} watched=$git_dir/{State.WATCHED}
  set -- $(git rev-list --max-count=1 --parents HEAD --)
  if [ -f "$seen" ] && read -r last <"$seen" && [ "$last" = "${{2-}}" ] &&
    [ ! "$git_dir/FETCH_HEAD" -nt "$seen" ]; then
    [ -s "$watched" ] && git -c core.quotePath=false diff-tree -r --name-only --no-commit-id HEAD |
      grep -Fqxf "$watched" && return 1
    echo "$1" 2>/dev/null >"$seen"
    return 0
  fi
  case $(git log -g -1 --no-show-signature --format=%gs HEAD -- 2>/dev/null) in
    "commit (amend)"*) return 0 ;;
  esac
  {_NOTHING_UNREACHED}
}}
nothing_stranded"""

# An amend inside a rebase waits for the rebase's end, so that an abort changes nothing. But git
# runs no hook at the end of one that has only kept commits, with a `break` or `exec` between them.
_NOTHING_AMENDED = f"""nothing_amended() {{
  [ "$1" = amend ] || return 1
  {_FIND_GIT_DIR}
  state=$git_dir/rebase-merge
  [ ! -f "$git_dir/rebase-apply/rebasing" ] || state=$git_dir/rebase-apply
  if [ -d "$state" ]; then
    printf %s "${{input%.}}" >>"$state/{State.AMENDS}" || return 1
    [ -f "$state/done" ] && [ ! -s "$state/rewritten-list" ] || return 0
    while read -r command rest; do last=$command; done <"$state/done"
    case $last in b | break | x | exec) ;; *) return 0 ;; esac
  fi
  refs=$({_ANY_NOTES}) &&
    message=$(git log -1 --no-show-signature --format=%B "${{input%% *}}" --) || return 1
  case $refs$message in *refs/notes/* | *'everts commit '* | *'\\n'*:* | *'
'*:*) return 1 ;; esac
}}
nothing_amended "$1\""""

_STILL_TO_REPLAY = f"""still_to_replay() {{
  {_FIND_GIT_DIR}
  state=$git_dir/rebase-merge
  [ -f "$state/git-rebase-todo" ] && [ ! -f "$state/msgnum" ] || return 0
  while read -r command rest; do
    case $command in '' | noop | d | drop | '#'* | b | break | x | exec) ;; *) return 0 ;; esac
  done <"$state/git-rebase-todo"
  return 1
}}
still_to_replay"""


# A record needs a colon, and a secret an assignment, a long token, a flag or a key's armour. Only
# grep's "no match" is believed, so a missing grep or file leaves the decision to Python.
# The message file lies in the git directory, beside the mark of a capture that may be waiting.
_PLAIN_MESSAGE = f"""[ ! -e "${{1%/*}}/{State.ARMED}" ] && {{
  LC_ALL=C grep -Eq -e '[:=]|--|[A-Za-z0-9_./+-]{{14}}|[^ -~]' -- "$1" 2>/dev/null
  [ $? = 1 ]
}}"""

# The guard reads the staged change, whatever the message says. It is silent in a rebase.
_GUARD_IS_IDLE = """{
  [ -d "${1%/*}/rebase-merge" ] || [ -d "${1%/*}/rebase-apply" ] ||
    case $(git config commitlore.guard) in '' | off) ;; *) false ;; esac
}"""

# A new work tree lacks lefthook's untracked settings, and with them the jobs that call our hooks.
_SET_UP_WORK_TREE = f"""case $1 in *[!0]*) ;; *)
  ! grep -qs lefthook-local "$(git rev-parse --git-common-dir)/{State.HOOKS}/{EDITED_LIST}" ||
    "${{tool%/*}}/commitlore" hooks install >/dev/null
esac
"""

# A rebase writes SQUASH_MSG too, but never under this heading.
_IS_SQUASHING = f"""[ -e "$git_dir/{State.SQUASH}" ] || {{
    [ -f "$git_dir/SQUASH_MSG" ] && read -r heading <"$git_dir/SQUASH_MSG" &&
      [ "$heading" = "{squash_state.HEADING}" ]
  }}"""

_NOTHING_TO_CAPTURE = f"""nothing_to_capture() {{
  {_FIND_GIT_DIR}
  {_IS_SQUASHING} && return 1
  [ -d "$git_dir/rebase-merge" ] || [ -d "$git_dir/rebase-apply" ] && return 0
  for file in "$git_dir/{State.ARMED}" "$git_dir"/{State.SPOOL}/*; do
    [ -e "$file" ] && return 1
  done
  return 0
}}
nothing_to_capture"""

_BEFORE_COMMIT = f"{_REMEMBER_PICK}{_NOTHING_TO_CAPTURE}"
_AFTER_COMMIT = (
    f"{_NOTHING_RECOMMITTED} && {{\n{_NOTHING_TO_CAPTURE}\n}} && {{\n{_NOTHING_STRANDED}\n}}"
)

_AFTER_MERGE = f'[ "$1" != 1 ] && {{\n{_NOTHING_UNREACHED}\n}}'

_NO_NOTES = "! git show-ref --verify --quiet refs/notes/commitlore"

HOOKS = (
    Hook(
        "commit-msg",
        "refuse wrong records and secrets, and run the guard",
        may_veto=True,
        idle_when=f"{_PLAIN_MESSAGE} && {_GUARD_IS_IDLE}",
    ),
    Hook("prepare-commit-msg", "attach captures", is_optional=True, idle_when=_BEFORE_COMMIT),
    Hook("post-commit", "settle captures", is_optional=True, idle_when=_AFTER_COMMIT),
    Hook(
        "post-rewrite",
        "carry records through amends and rebases",
        reads_stdin=True,
        is_optional=True,
        idle_when=_NOTHING_AMENDED,
    ),
    Hook(
        "post-checkout",
        "report records that a rebase drops",
        is_optional=True,
        idle_when=_SET_UP_WORK_TREE + _STILL_TO_REPLAY,
    ),
    Hook(
        "post-merge",
        "follow squashes, and report stranded records",
        is_optional=True,
        idle_when=_AFTER_MERGE,
    ),
    Hook("pre-push", "share notes", reads_stdin=True, is_optional=True, idle_when=_NO_NOTES),
)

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


def build_script(hook: Hook, tool: str) -> bytes:
    """Return a hook's script. It names this machine's `tool`, so it stays in the git directory."""
    keep = "input=$(cat && echo .)\n" if hook.reads_stdin else ""
    # After the fact, a failure of the user's hook stops nothing, so it must not stop ours.
    on_failure = "their_status=$?" if hook.name.startswith("post-") else "exit"
    done = 'exit "${their_status-0}"' if hook.name.startswith("post-") else "exit 0"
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
  {feed}run_theirs "$@" || {on_failure}
fi

# A hook manager that we are running may call us too. Once is enough.
[ "${{LOREPIPE_CHAINING-}}" = "$name $PWD" ] && {done}
{hook.idle_when} && {done}
for tool in "$tool" "$(command -v cl-hook || command -v cl-hook.cmd)"; do
  [ -x "$tool" ] || continue
  {feed}{REFUSAL_VARIABLE}={_REFUSED} "$tool" git "$name" "$@"
  case $? in 0) {done} ;; {_REFUSED}) exit {int(hook.may_veto)} ;; 130) exit 130 ;; esac
done
echo "lorepipe: warning: cl-hook cannot run, so the $name hook was skipped;" \\
  "install lorepipe again, then run: commitlore hooks install" >&2
{done}
""")


def is_ours(content: bytes) -> bool:
    return content.startswith(f"#!/bin/sh\n{_MARK}\n".encode())


def read_tool_path(content: bytes) -> str | None:
    """Return the path of the `cl-hook` that an installed script runs."""
    lines = (line for line in decode(content).split("\n") if line.startswith("tool="))
    try:
        return split(next(lines, "tool="))[0].removeprefix("tool=") or None
    except ValueError:
        return None


def format_call(hook: Hook, arguments: str = '"$@"') -> str:
    """Return a line of shell that runs our script, and does nothing in a clone that has none."""
    path = f"$(git rev-parse --git-common-dir)/{State.HOOKS}/{hook.name}"
    return f'lorepipe="{path}"; [ ! -x "$lorepipe" ] || "$lorepipe" {arguments} || exit'


def format_call_sharing_stdin(hook: Hook) -> str:
    """Return `format_call`'s line, wrapped so that the lines after it can still read stdin."""
    if not hook.reads_stdin:
        return format_call(hook)
    rewind = '[ -z "$lorepipe_input" ] || exec <<LOREPIPE\n$lorepipe_input\nLOREPIPE'
    return "\n".join(["lorepipe_input=$(cat)", rewind, format_call(hook), rewind])


def is_called_by(content: bytes, hook: Hook) -> bool:
    """Whether someone else's script or settings file calls our script for this hook."""
    lines = (line for line in content.splitlines() if not line.lstrip().startswith(b"#"))
    return any(f"{State.HOOKS}/{hook.name}".encode() in line for line in lines)
