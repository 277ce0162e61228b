#!/usr/bin/env bash
# Builds the files of a release. The arguments are the variables of task dist,
# which runs it from the root of the checkout with helm and kustomize on PATH.
set -euo pipefail
OUT=$1 IMAGE=$2 PLATFORMS=$3

die() {
  echo "$*" >&2
  exit 2
}

known=$(go tool dist list)
for platform in ${PLATFORMS//,/ }; do
  grep -qxF -- "$platform" <<<"$known" || die "PLATFORMS has $platform; write them like linux/amd64"
  [[ $platform != windows/* ]] || command -v zip >/dev/null || die "the archive for $platform needs zip; install it"
done
[[ $IMAGE =~ ^[a-z0-9][a-z0-9._:/-]*$ && ${IMAGE##*/} != *:* ]] ||
  die "IMAGE is $IMAGE; name a repository with no tag, such as example.org/backflow"

# Without C and without this machine's paths, a binary runs anywhere and can be
# reproduced. Such a build shares no compiled package with go build or go test.
export CGO_ENABLED=0
flags=(-tags=kustomize_disable_go_plugin_support -trimpath -ldflags='-s -w')

version=$(sed -n 's/^appVersion: *//p' charts/backflow/Chart.yaml)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
files=$work/files
mkdir "$files"
linux=()

archive() { # os, architecture
  local name=backflow-$version-$1-$2
  echo "building $name" >&2
  mkdir -p "$work/$name/crds" "$work/$name/charts/backflow/files"
  GOOS=$1 GOARCH=$2 go build "${flags[@]}" -o "$work/$name/" ./cmd/backflow
  [[ $1 != linux ]] || linux+=("$1/$2=$work/$name/backflow")
  cp -R LICENSE README.md CHANGELOG.md CONTRIBUTING.md docs "$work/$name/"
  # The manual links to these.
  cp charts/backflow/values.yaml "$work/$name/charts/backflow/"
  cp charts/backflow/files/{alerts.yaml,dashboard.json} "$work/$name/charts/backflow/files/"
  cp config/crd/backflow.dev_*.yaml "$work/$name/crds/"
  if [[ $1 == windows ]]; then
    (cd "$work" && zip -qrX "$files/$name.zip" "$name")
  else
    # The variable keeps macOS from adding its own metadata as files.
    COPYFILE_DISABLE=1 tar -C "$work" -czf "$files/$name.tar.gz" "$name"
  fi
}

chart() {
  cp -R charts/backflow "$work/chart"
  sed "s|^  repository: .*|  repository: $IMAGE|" charts/backflow/values.yaml >"$work/chart/values.yaml"
  helm package "$work/chart" --destination "$files" >/dev/null
}

# One kubectl apply cannot create an object together with its CRD. So the
# manifest has the implicit KubeProvider, which grants what the chart's does.
manifest() {
  kustomize build config |
    sed -e '/- --implicit-local-provider=false$/d' -e "s|image: backflow:|image: $IMAGE:|" >"$files/backflow-$version-install.yaml"
}

image() {
  echo "building the image" >&2
  go run -trimpath ./release/image "$IMAGE:$version" LICENSE "${linux[@]}" >"$files/backflow-$version-image.tar"
}

checksums() {
  if command -v sha256sum >/dev/null; then sha256sum -- *; else shasum -a 256 -- *; fi
}

chart
manifest
for platform in ${PLATFORMS//,/ }; do
  archive "${platform%/*}" "${platform#*/}"
done
[[ $PLATFORMS != *linux/* ]] || image
(cd "$files" && checksums) >"$work/checksums"
mv "$work/checksums" "$files/backflow-$version-checksums.txt"

mkdir -p "$OUT"
for file in "$files"/*; do
  mv "$file" "$OUT/"
  echo "$OUT/${file##*/}"
done
