# Completion for commitlore and the cl- tools. Source this file from ~/.bashrc.

_lorepipe() {
  local place=${1##*/} typed=$2 operands=0 owed=0 dashes= word i
  local -a found value
  for ((i = 1; i < COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    if [[ $word == [=:] ]]; then # bash splits words at these.
      ((owed)) || { owed=1; value=(nothing); }
    elif ((owed)); then
      owed=$((owed - 1))
    elif [[ ! $dashes && $word == -- ]]; then
      dashes=1
    elif [[ ! $dashes && $word == -?* ]]; then
      _lorepipe_table "$place $word"
      owed=${found[0]:-0} value=("${found[@]:1}")
    else
      _lorepipe_table "$place #$operands"
      if [[ ${found[0]-} == verbs ]]; then place+=" $word"; else operands=$((operands + 1)); fi
    fi
  done

  if [[ ! $dashes && $typed == -* ]]; then
    _lorepipe_table "$place flags"
  elif ((owed)); then
    found=("${value[@]}")
  else
    _lorepipe_table "$place #$operands"
    [[ $dashes && ${found[0]-} == revisions ]] && found=(files)
  fi

  COMPREPLY=()
  local start=
  case ${found[0]-} in
    files) return ;;
    folders) compopt -o dirnames 2>/dev/null ;;
    commands) _lorepipe_offer < <(compgen -c -- "$typed") ;;
    remotes) _lorepipe_offer < <(git remote 2>/dev/null) ;;
    revisions)
      [[ $typed == *..* ]] && start=${typed%..*}..
      _lorepipe_offer < <(echo HEAD; git rev-parse --symbolic --branches --tags --remotes 2>/dev/null)
      ;;
    choices | verbs) _lorepipe_offer < <(printf '%s\n' "${found[@]:1}") ;;
  esac
  compopt +o default 2>/dev/null
  return 0
}

# Not `compgen -W`, which would run a branch named $(something).
_lorepipe_offer() {
  local name
  while IFS= read -r name; do
    printf -v name %s%q "$start" "$name"
    [[ $name == "$typed"* ]] && COMPREPLY+=("$name")
  done
}
