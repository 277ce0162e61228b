# Arguments after -- go to the command: task test -- -run TestName
version: "3"

set: [errexit, pipefail]

vars:
  RACE: '{{.RACE | default "false"}}'
  # Fewer garbage collections save the tests and their servers a tenth of their time. The
  # tag is the product's: without Go plugins, the linker can leave out dead code.
  TEST: GOGC=400 go test -count 1 -race={{.RACE}}
  TAG: kustomize_disable_go_plugin_support
  INSTALL: bash test/tools/install.sh
  DEEPCOPY: bin/controller-gen object paths=./api/...
  CRDS: bin/controller-gen crd paths=./api/...
  RBAC: bin/controller-gen rbac:roleName=backflow paths=./internal/...
  REFERENCE: go run ./config/reference config/crd/backflow.dev_{gitbranches,gittargets,gittargetsets,kubeproviders,commitrequests}.yaml
  MANIFESTS: PATH="{{.ROOT_DIR}}/bin:$PATH" bash config/generate.sh

tasks:
  default:
    silent: true
    cmd: '"{{.TASK_EXE}}" --list'

  tools:
    desc: Put the development tools into bin/
    cmds:
      - "{{.INSTALL}} controller-gen etcd-3.7 golangci-lint helm kube-controller-manager kubectl kustomize prometheus sops"
      - "{{.INSTALL}} source-controller kustomize-controller helm-controller argocd argocd-v2 redis-server gitea last-release"

  generate:
    desc: Generate the deep-copy methods, the CRDs, the RBAC roles, their copies in the chart and config/, and the API reference
    cmds:
      - "{{.INSTALL}} controller-gen helm"
      - "{{.DEEPCOPY}}"
      - "{{.CRDS}} output:dir=config/crd"
      - "{{.RBAC}} output:dir=config/rbac"
      - "{{.MANIFESTS}}"
      - "{{.REFERENCE}} >docs/api.md"

  verify:
    desc: Check that generated files, go.mod and formatting are current; changes nothing
    cmds:
      - task: verify:generated
      - task: verify:modules
      - task: verify:format

  verify:generated:
    silent: true
    cmd: |
      {{.INSTALL}} controller-gen helm
      want=$(mktemp -d)
      trap 'rm -rf "$want"' EXIT
      {{.DEEPCOPY}} output:stdout >"$want/deepcopy"
      {{.CRDS}} output:dir="$want/crd"
      {{.RBAC}} output:dir="$want/rbac"
      stale=
      cat api/*/zz_generated.deepcopy.go | diff -u - "$want/deepcopy" || stale=1
      diff -ru -x kustomization.yaml config/crd "$want/crd" || stale=1
      diff -u config/rbac/role.yaml "$want/rbac/role.yaml" || stale=1
      {{.REFERENCE}} | diff -u docs/api.md - || stale=1
      cp -R charts config "$want"
      (cd "$want" && {{.MANIFESTS}})
      diff -ru charts "$want/charts" || stale=1
      diff -ru config "$want/config" || stale=1
      if [ -n "$stale" ]; then
        echo "Generated files are out of date: run task generate." >&2
        exit 1
      fi

  verify:modules:
    silent: true
    cmd: |
      for mod in go.mod test/tools/*/go.mod; do
        if ! go -C "$(dirname "$mod")" mod tidy -diff; then
          echo "$mod is out of date: run go mod tidy beside it." >&2
          exit 1
        fi
      done

  verify:format:
    silent: true
    cmd: |
      files=$("$(go env GOROOT)/bin/gofmt" -l .)
      if [ -n "$files" ]; then
        printf 'Run gofmt -w on:\n%s\n' "$files" >&2
        exit 1
      fi

  build:
    desc: Build bin/backflow
    cmd: go build -tags={{.TAG}} -o bin/ {{.CLI_ARGS}} ./cmd/backflow

  dist:
    desc: "Build the files of a release: task dist IMAGE=example.org/backflow PLATFORMS=linux/amd64 OUT=dist"
    vars:
      IMAGE: '{{.IMAGE | default "backflow"}}'
      PLATFORMS: '{{.PLATFORMS | default "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64"}}'
      OUT: '{{.OUT | default "dist"}}'
    silent: true
    cmds:
      - "{{.INSTALL}} helm kustomize"
      - PATH="$PWD/bin:$PATH" bash release/dist.sh {{q .OUT}} {{q .IMAGE}} {{q .PLATFORMS}}

  test:
    desc: Run the tests that need only Go, git, kube-apiserver and etcd
    # Packages mostly wait, so three fit on two cores. The longest is named first, or it would run alone at the end.
    cmd: "{{.TEST}} -tags {{.TAG}} -p 3 -timeout 30m ./test/operator ./... {{.CLI_ARGS}}"

  lint:
    desc: Lint all code, tests included
    env:
      # Cached findings name absolute paths, so only checkouts at one path share them.
      GOLANGCI_LINT_CACHE:
        sh: echo "${XDG_CACHE_HOME:-$HOME/.cache}/backflow/lint/$(pwd | git hash-object --stdin)"
    cmds:
      - "{{.INSTALL}} golangci-lint"
      - bin/golangci-lint run --allow-parallel-runners {{.CLI_ARGS}} ./...

  vet:
    desc: Vet all code, tests included
    cmd: go vet -tags e2e ./...

  e2e:
    desc: Run the tests that need further programs
    deps: [tools]
    cmds:
      - PATH="$PWD/bin:$PATH" {{.TEST}} -tags {{.TAG}},e2e -timeout 45m ./test/e2e/... {{.CLI_ARGS}}
      - task: e2e:packages

  # These mostly wait, so they run side by side.
  e2e:packages:
    internal: true
    deps: [e2e:etcd, e2e:helm, e2e:argocd]

  e2e:etcd:
    internal: true
    # The usual etcd may be too old for streaming lists, and then only their fallback runs.
    cmd: BACKFLOW_TEST_ETCD="$PWD/bin/etcd-3.7" {{.TEST}} -tags {{.TAG}} ./internal/watch {{.CLI_ARGS}}

  e2e:helm:
    internal: true
    # The helm program takes the place of its library, as the judge of what was written.
    cmd: BACKFLOW_TEST_HELM="$PWD/bin/helm" {{.TEST}} -tags {{.TAG}} ./internal/folder -run TestHelmScripts {{.CLI_ARGS}}

  e2e:argocd:
    internal: true
    # Built like Argo CD itself in install.sh, so that its packages are compiled once.
    cmd: CGO_ENABLED=0 go -C test/tools/argocd-v2 test -count 1 -vet=off -gcflags='all=-l -dwarf=false' ./contract {{.CLI_ARGS}}

  sim:
    desc: "Simulate schedules of the state machine: task sim SEEDS=40000"
    vars:
      SEEDS: "{{.SEEDS | default 10000}}"
    cmd: go test ./test/sim -run TestSimulation -timeout 0 -seeds {{.SEEDS}} {{.CLI_ARGS}}

  soak:
    desc: "Edit a cluster while everything around the operator fails: task soak DURATION=20m RACE=true SEED=7"
    vars:
      DURATION: '{{.DURATION | default "3m"}}'
      SEED: '{{.SEED | default "0"}}'
    cmd: go test ./test/soak -v -count 1 -timeout 0 -race={{.RACE}} -duration {{.DURATION}} -seed {{.SEED}} {{.CLI_ARGS}}

  bench:
    desc: Run the benchmarks
    cmd: go test ./test/bench -run '^$' -bench . -timeout 0 {{.CLI_ARGS}}

  fuzz:
    desc: "Run each fuzz test in turn: task fuzz FUZZTIME=5m"
    vars:
      FUZZTIME: '{{.FUZZTIME | default "30s"}}'
    silent: true
    cmd: |
      files=$(git grep --untracked -l '^func Fuzz' -- '*_test.go')
      for file in $files; do
        for name in $(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' "$file"); do
          echo "$name in $file"
          go test "./$(dirname "$file")" -run '^$' -fuzz "^$name\$" -fuzztime {{.FUZZTIME}} {{.CLI_ARGS}}
        done
      done

  demo:
    desc: "Mirror a small shop on a throwaway cluster; keep it running with: task demo -- --stay"
    cmd: go run ./cmd/demo {{.CLI_ARGS}}
