version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gochecknoglobals
    - gocritic
    - godox
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    # Imports point one way: cmd, controller, worker, then the rest.
    depguard:
      rules:
        leaves:
          files:
            - "**/internal/object/**"
            - "**/internal/yamledit/**"
            - "**/internal/gitrepo/**"
            - "!$test"
          list-mode: lax
          allow:
            - backflow.dev/backflow/internal/memory$
          deny:
            - pkg: backflow.dev/backflow
              desc: of this module, object, yamledit and gitrepo import only memory
        mirror:
          files: ["**/internal/mirror/**", "!$test"]
          list-mode: lax
          allow:
            - backflow.dev/backflow/internal/actor$
            - backflow.dev/backflow/internal/object$
            - backflow.dev/backflow/internal/model$
          deny:
            - pkg: backflow.dev/backflow
              desc: of this module, mirror imports only actor, model and object
            - pkg: k8s.io/client-go
              desc: mirror has no client; return an effect
            - pkg: sigs.k8s.io/controller-runtime
              desc: mirror has no client; return an effect
            - pkg: github.com/go-git
              desc: mirror does no I/O; return an effect
            - pkg: os
              desc: mirror does no I/O; return an effect
            - pkg: net
              desc: mirror does no I/O; return an effect
            - pkg: sync
              desc: mirror has one caller and no goroutines
        prove:
          files: ["**/internal/prove/**", "!$test"]
          list-mode: strict
          allow: [$gostd, backflow.dev/backflow/internal/object$, backflow.dev/backflow/internal/model$]
        adapters:
          files: ["**/internal/render/**", "**/internal/source/**", "**/internal/folder/**", "**/internal/snapshot/**", "**/internal/secret/**", "!$test"]
          deny:
            - pkg: backflow.dev/backflow/internal/applier
              desc: the ways of Flux and Argo CD reach these packages as a render.Tool or an object.Tool
        mirror-users:
          files: ["!**/internal/worker/**", "!$test"]
          deny:
            - pkg: backflow.dev/backflow/internal/mirror
              desc: only worker imports mirror; the types that packages share are in model
        worker:
          files: ["!**/internal/controller/**", "!**/internal/worker/**", "!**/cmd/**", "!$test"]
          deny:
            - pkg: backflow.dev/backflow/internal/worker
              desc: only controller and cmd import worker
        controller:
          files: ["!**/internal/controller/**", "!**/cmd/**", "!$test"]
          deny:
            - pkg: backflow.dev/backflow/internal/controller
              desc: only cmd imports controller
        cli:
          files: ["!**/internal/cli/**", "!**/cmd/**", "!$test"]
          deny:
            - pkg: backflow.dev/backflow/internal/cli
              desc: only cmd imports the packages of the CLI
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: exported
        - name: package-comments
        - name: file-length-limit
          arguments: [{max: 450}]
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      # Test flags and what TestMain starts have nowhere else to live.
      - path: _test\.go$
        linters: [gochecknoglobals]
      # Folders still have the fields that kustomize has deprecated.
      - path: internal/source/kustomize/
        text: 'SA1019: \S*\b(CommonLabels|PatchesStrategicMerge|PatchesJson6902|Vars) is deprecated'

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [backflow.dev/backflow]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
