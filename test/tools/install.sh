#!/usr/bin/env bash
# Links the named tools into bin/. Each is built or installed once per version,
# in the user's cache folder, where every checkout finds it.
set -euo pipefail
shopt -s nullglob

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

# keep moves the staged folder of the same name into the cache, unless another
# run got there first.
keep() { # folder in the cache
  mv "$staging/${1##*/}" "$cache/" || [[ -d $1 ]]
}

# digest identifies the sources of a module beside this script, and some words.
digest() { # module folder, words...
  local module=$root/test/tools/$1 key
  key=$({ echo "${@:2}" && cat "$module"/go.{mod,sum} "$module"/*.go; } | git hash-object --stdin)
  echo "${key:0:12}"
}

# from_go builds a program of a module beside this script.
from_go() { # name, module folder, flags and package...
  local cached
  cached=$cache/$1-$(digest "$2" "$(go version)" "${@:3}")
  if [[ ! -x $cached ]]; then
    echo "building $1" >&2
    go -C "$root/test/tools/$2" build -buildvcs=false -ldflags='-s -w' -o "$staging/$1" "${@:3}"
    mv "$staging/$1" "$cached"
  fi
  link "$1" "$cached"
}

# applier builds a part of Flux or Argo CD. They are large, and compile faster
# without inlining, debug information and C, and with fewer garbage collections.
applier() { # name, module folder, package
  CGO_ENABLED=0 GOGC=400 from_go "$1" "$2" -gcflags='all=-l -dwarf=false' "$3"
}

# crds links the CRDs that come with a dependency into a folder of bin/.
crds() { # folder, module folder, dependency, pattern of its files
  local module=$root/test/tools/$2 cached dir file
  cached=$cache/crds-$(digest "$2" "$3" "$4")
  if [[ ! -d $cached ]]; then
    go -C "$module" mod download "$3"
    dir=$(go -C "$module" list -m -f '{{.Dir}}' "$3")
    mkdir "$staging/${cached##*/}"
    install -m 644 "$dir"/$4 "$staging/${cached##*/}"
    keep "$cached"
  fi
  mkdir -p "$root/bin/$1"
  for file in "$cached"/*; do
    link "$1/${file##*/}" "$file"
  done
}

# from_conda takes one program out of a conda-forge package, or with "whole"
# keeps the libraries that it loads from beside itself. Without micromamba it
# settles for the one on PATH, at whatever version.
from_conda() { # name, package, version, optionally "whole"
  local prefix=$1-$3 cached found
  cached=$cache/$prefix${4:+/bin/$1}
  if [[ ! -x $cached ]] && command -v micromamba >/dev/null; then
    echo "installing $1 $3" >&2
    micromamba create --yes --quiet --prefix "$staging/$prefix" --override-channels --channel conda-forge "$2=$3"
    if [[ ${4-} ]]; then
      keep "$cache/$prefix"
    else
      mv "$staging/$prefix/bin/$1" "$cached"
    fi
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

# from_history keeps the files of an earlier release, with its binary among them.
from_history() { # name, commit
  local cached=$cache/$1-${2:0:12}
  local tree=$staging/${cached##*/}
  if [[ ! -d $cached ]]; then
    git -C "$root" cat-file -e "$2^{commit}" 2>/dev/null ||
      die "$1 is built from commit $2, which this checkout lacks: run git fetch --unshallow, or use a full clone"
    echo "building $1" >&2
    mkdir "$tree"
    git -C "$root" archive "$2" | tar -x -C "$tree"
    go -C "$tree" build -tags=kustomize_disable_go_plugin_support -buildvcs=false -ldflags='-s -w' ./cmd/backflow
    keep "$cached"
  fi
  # A link to a folder would be followed, and not replaced.
  [[ $(readlink "$root/bin/$1") == "$cached" ]] || ln -sfn "$cached" "$root/bin/$1"
}

(($#)) || die "usage: $0 TOOL..."
for tool; do
  case $tool in
    argocd)
      applier "$tool" argocd .
      crds crds argocd github.com/argoproj/argo-cd/v3 'manifests/crds/*-crd.yaml'
      ;;
    argocd-v2)
      applier "$tool" argocd-v2 .
      crds crds-v2 argocd-v2 github.com/argoproj/argo-cd/v2 'manifests/crds/*-crd.yaml'
      ;;
    helm-controller | kustomize-controller | source-controller)
      applier "$tool" flux "github.com/fluxcd/$tool"
      crds crds flux "github.com/fluxcd/$tool" 'config/crd/bases/*.yaml'
      ;;
    bwrap) from_conda "$tool" bubblewrap 0.11.1 whole ;;
    controller-gen) from_go "$tool" controller-gen tool ;;
    etcd-3.7) from_go "$tool" etcd tool ;;
    gitea) from_conda "$tool" gitea 1.25.5 ;;
    golangci-lint) from_conda "$tool" golangci-lint 2.12.2 ;;
    helm) from_conda "$tool" kubernetes-helm 4.2.0 ;;
    kube-controller-manager) from_conda "$tool" kubernetes-server 1.34.3 ;;
    kubectl) from_conda "$tool" kubernetes-client 1.34.3 ;;
    kustomize) from_conda "$tool" kustomize 5.8.1 ;;
    last-release) from_history "$tool" 9111f3d906d0f49af730ab9d09d1df3852e41e22 ;;
    prometheus) from_conda "$tool" prometheus 2.34.0 ;;
    redis-server) from_conda "$tool" redis-server 8.8.0 whole ;;
    sops) from_conda "$tool" go-sops 3.13.1 ;;
    task) from_conda "$tool" go-task 3.51.1 ;;
    *) die "$0 knows no tool named $tool" ;;
  esac
done
