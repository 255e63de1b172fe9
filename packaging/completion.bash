#!/usr/bin/env bash
# Bash completion for tilesim. It asks the program for its commands, options, presets and models.

# The names under one heading of `tilesim list`.
_tilesim_listed() { "$1" list 2>/dev/null | sed -n "/^$2/,/^\$/s/^  \([^ ]*\).*/\1/p"; }

_tilesim() {
  local program=$1 word=$2 previous=$3 help names='' files=()
  if ((COMP_CWORD == 1)); then
    names="$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z][^ ]*\).*/\1/p') --help --version"
  else
    help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
    if [[ $word == -* ]]; then
      names="$(sed -n 's/^  \(--[^ ]*\).*/\1/p' <<<"$help") --help"
    elif [[ $previous == --arch ]]; then
      names=$(_tilesim_listed "$program" Presets) files=(-f)
    elif ((COMP_CWORD == 2)) && [[ ${help%%$'\n'*} == *MODEL* ]]; then
      names=$(_tilesim_listed "$program" Models) files=(-f)
    fi
  fi
  mapfile -t COMPREPLY < <(compgen "${files[@]}" -W "$names" -- "$word")
}

complete -o default -o filenames -F _tilesim tilesim
