#!/usr/bin/env bash
# Links the named tools into bin/. Each is built or installed once per version,
# in the user's cache folder, where every checkout finds it.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
if [[ $(uname) == Darwin ]]; then
  cache=$HOME/Library/Caches/backflow/tools
else
  cache=${XDG_CACHE_HOME:-$HOME/.cache}/backflow/tools
fi
mkdir -p "$cache" "$root/bin"

# A tool enters the cache by a rename from here, so it is whole or absent.
staging=$(mktemp -d "$cache/partial.XXXXXX")
trap 'rm -rf "$staging"' EXIT

die() {
  echo "$*" >&2
  exit 1
}

link() { # name, target
  [[ $(readlink "$root/bin/$1") == "$2" ]] || ln -sf "$2" "$root/bin/$1"
}

# from_go builds the tool that a module beside this script declares.
from_go() { # name, module folder
  local module=$root/test/tools/$2 key cached
  key=$({ go version && cat "$module/go.mod" "$module/go.sum"; } | git hash-object --stdin)
  cached=$cache/$1-${key:0:12}
  if [[ ! -x $cached ]]; then
    echo "building $1" >&2
    go -C "$module" build -buildvcs=false -o "$staging/$1" tool
    mv "$staging/$1" "$cached"
  fi
  link "$1" "$cached"
}

# from_conda takes one self-contained program out of a conda-forge package.
# Without micromamba it settles for the one on PATH, at whatever version.
from_conda() { # name, package, version
  local cached=$cache/$1-$3 found
  if [[ ! -x $cached ]] && command -v micromamba >/dev/null; then
    echo "installing $1 $3" >&2
    micromamba create --yes --quiet --prefix "$staging/$1" --override-channels --channel conda-forge "$2=$3"
    mv "$staging/$1/bin/$1" "$cached"
  fi
  if [[ -x $cached ]]; then
    link "$1" "$cached"
    return
  fi
  while read -r found; do
    if [[ ! $(dirname "$found") -ef $root/bin ]]; then
      link "$1" "$found"
      return
    fi
  done < <(type -aP "$1")
  die "$1 is missing: install micromamba, or put $1 $3 on PATH"
}

(($#)) || die "usage: $0 TOOL..."
for tool; do
  case $tool in
    controller-gen) from_go "$tool" controller-gen ;;
    etcd-3.7) from_go "$tool" etcd ;;
    golangci-lint) from_conda "$tool" golangci-lint 2.12.2 ;;
    kube-controller-manager) from_conda "$tool" kubernetes-server 1.34.3 ;;
    kubectl) from_conda "$tool" kubernetes-client 1.34.3 ;;
    kustomize) from_conda "$tool" kustomize 5.8.1 ;;
    task) from_conda "$tool" go-task 3.51.1 ;;
    *) die "$0 knows no tool named $tool" ;;
  esac
done
