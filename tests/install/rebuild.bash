#!/usr/bin/env bash
# For the scripts that build tilesim again as its users do, from the objects that ccache kept of build/.
# ccache finds those if the flags are the same, and the new build folder also lies directly in its source folder.

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

[[ -x build/tilesim ]] || scripts/build tilesim_cli
release_options=(-DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_COMPILER_LAUNCHER=ccache)
while IFS= read -r entry; do release_options+=("-D$entry"); done < <(
  grep -E '^(CMAKE_CXX_(COMPILER|FLAGS|FLAGS_RELEASE)|CMAKE_(EXE|SHARED)_LINKER_FLAGS|TILESIM_(WERROR|APART)):' build/CMakeCache.txt
)
export CCACHE_BASEDIR=$work CCACHE_STATSLOG=$work/ccache.log

# $work/tilesim is a repository of the files as they are now, committed or not.
git init --quiet --initial-branch=main "$work/tilesim"
snapshot() { git --git-dir="$work/tilesim/.git" --work-tree=. -c user.name=test -c user.email=test@localhost "$@"; }
snapshot add --all
snapshot commit --quiet --message=Snapshot

tell_cache_use() {
  echo "$1: $(grep -c '_cache_hit$' "$CCACHE_STATSLOG") units from ccache, $(grep -c '^cache_miss$' "$CCACHE_STATSLOG") compiled"
  rm "$CCACHE_STATSLOG"
}
