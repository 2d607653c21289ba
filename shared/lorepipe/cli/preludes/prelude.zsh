# Completion for commitlore and the cl- tools. Source this file from ~/.zshrc.

(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }

_lorepipe() {
  local -a before=(${words[1,CURRENT-1]})
  _lorepipe_at ${service:t}
}

_lorepipe_revisions() {
  (( ${before[(Ie)--]} )) && { _files; return }
  compset -P '*..'
  compadd "$@" -- HEAD ${(f)"$(git rev-parse --symbolic --branches --tags --remotes 2>/dev/null)"}
}

_lorepipe_remotes() {
  compadd "$@" -- ${(f)"$(git remote 2>/dev/null)"}
}
