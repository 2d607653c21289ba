"""The `sh` that spares rewrites a start of Python. A rebase runs it for every commit."""

from lorepipe.survival.rewrites.traces import AMENDS, PICKED, PROPOSED, REBASE_STEPS, UNDONE

_REBASE_STEP = " | ".join(f'*" ({step}): "*' for step in REBASE_STEPS)

FIND_GIT_DIR = """\
git_dir=${GIT_DIR:-.git}
  [ -f "$git_dir/HEAD" ] || git_dir=$(git rev-parse --git-dir) || return 1"""
"""Hooks start at the top of the work tree, so this seldom costs a process."""

# By post-commit, git may have forgotten what it picked.
REMEMBER_PICK = f"""remember_pick() {{
  {FIND_GIT_DIR}
  [ -d "$git_dir/rebase-merge" ] || [ -d "$git_dir/rebase-apply" ] && return
  for file in "$git_dir/{PICKED}" "$git_dir/{PROPOSED}"; do
    [ ! -e "$file" ] || rm -f "$file"
  done
  [ -f "$git_dir/MERGE_MSG" ] && [ ! -f "$git_dir/MERGE_HEAD" ] || return
  if picked=$(git rev-parse --quiet --verify CHERRY_PICK_HEAD); then
    echo "$picked" >"$git_dir/{PICKED}"
  elif [ ! -f "$git_dir/SQUASH_MSG" ] && {{
    [ -e "$git_dir/REVERT_HEAD" ] || [ -d "$git_dir/reftable" ] ||
      ! grep -q '^This reverts' "$git_dir/MERGE_MSG"
  }}; then
    cp "$git_dir/MERGE_MSG" "$git_dir/{PROPOSED}"
  fi
}}
remember_pick
"""

# Stashing and unstaging are resets too, to HEAD.
NOTHING_RECOMMITTED = f"""nothing_recommitted() {{
  {FIND_GIT_DIR}
  [ -d "$git_dir/rebase-merge" ] || [ -d "$git_dir/rebase-apply" ] && return 0
  for file in {PICKED} {PROPOSED} {UNDONE}; do
    [ -e "$git_dir/$file" ] && return 1
  done
  [ -f "$git_dir/ORIG_HEAD" ] || [ -d "$git_dir/reftable" ] || return 0
  git log -g --skip=1 -20 --no-show-signature --format=%gs HEAD -- 2>/dev/null | {{
    while read -r action; do
      case $action in
        "reset: moving to HEAD" | "checkout: "*) ;;
        "reset: "* | {_REBASE_STEP}) exit 1 ;;
        *) exit 0 ;;
      esac
    done
  }}
}}
nothing_recommitted"""

# An amend inside a rebase waits for the rebase's end, so that an abort changes nothing. But git
# runs no hook at the end of one that has only kept commits, with a `break` or `exec` between them.
NOTHING_AMENDED = f"""nothing_amended() {{
  [ "$1" = amend ] || return 1
  {FIND_GIT_DIR}
  state=$git_dir/rebase-merge
  [ ! -f "$git_dir/rebase-apply/rebasing" ] || state=$git_dir/rebase-apply
  if [ -d "$state" ]; then
    printf %s "${{input%.}}" >>"$state/{AMENDS}" || return 1
    [ -f "$state/done" ] && [ ! -s "$state/rewritten-list" ] || return 0
    while read -r command rest; do last=$command; done <"$state/done"
    case $last in b | break | x | exec) ;; *) return 0 ;; esac
  fi
  refs=$(git for-each-ref --count=1 refs/notes/commitlore 'refs/notes/remotes/**/commitlore') &&
    message=$(git log -1 --no-show-signature --format=%B "${{input%% *}}" --) || return 1
  case $refs$message in *refs/notes/* | *'everts commit '* | *'\\n'*:* | *'
'*:*) return 1 ;; esac
}}
nothing_amended "$1\""""

STILL_TO_REPLAY = f"""still_to_replay() {{
  {FIND_GIT_DIR}
  state=$git_dir/rebase-merge
  if [ ! -d "$state" ]; then
    [ ! -d "$git_dir/rebase-apply" ] || return 0
    [ -f "$git_dir/ORIG_HEAD" ] || [ -d "$git_dir/reftable" ] || return 0
    git log -g -2 --no-show-signature --format=%gs HEAD -- 2>/dev/null | {{
      read -r action && case $action in rebase*": checkout "* | pull*": checkout "*) exit 1 ;; esac
      case $action in *" (finish): "* | *" (abort): "*) exit 0 ;; esac
      read -r action && case $action in {_REBASE_STEP}) exit 1 ;; esac
      exit 0
    }}
    return
  fi
  [ -f "$state/git-rebase-todo" ] && [ ! -f "$state/msgnum" ] || return 0
  while read -r command rest; do
    case $command in '' | noop | d | drop | '#'* | b | break | x | exec) ;; *) return 0 ;; esac
  done <"$state/git-rebase-todo"
  return 1
}}
still_to_replay"""
