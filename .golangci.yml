version: "2"

run:
  timeout: 15m
  build-tags: [compose]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - predeclared
    - reassign
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      check-type-assertions: true
    gocognit:
      min-complexity: 35
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,*testing.B,testing.TB"
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: unreachable-code
        - name: var-declaration
    depguard:
      rules:
        # internal/ is a stack of rows, with cli on top. A package imports only the rows
        # under its own. The first rule of a row keeps it from looking up, and the second from
        # looking sideways, which only a subpackage may, to reach its parent. Anyone may import proto.
        row-2:
          files: ["**/internal/{watcher,scheduler,launcher,steward,metrics,console,doctor,adopt}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: joiner.sh/joiner/internal/, desc: it is not in a lower row}
          allow:
            - joiner.sh/joiner/internal/watcher
            - joiner.sh/joiner/internal/scheduler
            - joiner.sh/joiner/internal/launcher
            - joiner.sh/joiner/internal/steward
            - joiner.sh/joiner/internal/metrics
            - joiner.sh/joiner/internal/console
            - joiner.sh/joiner/internal/service
            - joiner.sh/joiner/internal/replay
            - joiner.sh/joiner/internal/bus
            - joiner.sh/joiner/internal/decide
            - joiner.sh/joiner/internal/nodeclass
            - joiner.sh/joiner/internal/kube
            - joiner.sh/joiner/internal/pack
            - joiner.sh/joiner/internal/disruption
            - joiner.sh/joiner/internal/story
            - joiner.sh/joiner/internal/recording
            - joiner.sh/joiner/internal/manifest
            - joiner.sh/joiner/internal/snapshot
            - joiner.sh/joiner/internal/world
            - joiner.sh/joiner/internal/fit
            - joiner.sh/joiner/internal/translate
            - joiner.sh/joiner/internal/bootstrap
            - joiner.sh/joiner/internal/sizing
            - joiner.sh/joiner/internal/model
            - joiner.sh/joiner/internal/apis
            - joiner.sh/joiner/internal/catalog
        row-3:
          files: ["**/internal/{service,replay}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: joiner.sh/joiner/internal/, desc: it is not in a lower row}
          allow:
            - joiner.sh/joiner/internal/service
            - joiner.sh/joiner/internal/replay
            - joiner.sh/joiner/internal/bus
            - joiner.sh/joiner/internal/decide
            - joiner.sh/joiner/internal/nodeclass
            - joiner.sh/joiner/internal/kube
            - joiner.sh/joiner/internal/pack
            - joiner.sh/joiner/internal/disruption
            - joiner.sh/joiner/internal/story
            - joiner.sh/joiner/internal/recording
            - joiner.sh/joiner/internal/manifest
            - joiner.sh/joiner/internal/snapshot
            - joiner.sh/joiner/internal/world
            - joiner.sh/joiner/internal/fit
            - joiner.sh/joiner/internal/translate
            - joiner.sh/joiner/internal/bootstrap
            - joiner.sh/joiner/internal/sizing
            - joiner.sh/joiner/internal/model
            - joiner.sh/joiner/internal/apis
            - joiner.sh/joiner/internal/catalog
        row-3-sideways:
          files: ["**/internal/{service,replay}/*.go", "!$test"]
          deny:
            - {pkg: joiner.sh/joiner/internal/service$, desc: it is in the same row}
            - {pkg: joiner.sh/joiner/internal/replay$, desc: it is in the same row}
        row-4:
          files: ["**/internal/{bus,decide,nodeclass,kube}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: joiner.sh/joiner/internal/, desc: it is not in a lower row}
          allow:
            - joiner.sh/joiner/internal/bus
            - joiner.sh/joiner/internal/decide
            - joiner.sh/joiner/internal/nodeclass
            - joiner.sh/joiner/internal/kube
            - joiner.sh/joiner/internal/pack
            - joiner.sh/joiner/internal/disruption
            - joiner.sh/joiner/internal/story
            - joiner.sh/joiner/internal/recording
            - joiner.sh/joiner/internal/manifest
            - joiner.sh/joiner/internal/snapshot
            - joiner.sh/joiner/internal/world
            - joiner.sh/joiner/internal/fit
            - joiner.sh/joiner/internal/translate
            - joiner.sh/joiner/internal/bootstrap
            - joiner.sh/joiner/internal/sizing
            - joiner.sh/joiner/internal/model
            - joiner.sh/joiner/internal/apis
            - joiner.sh/joiner/internal/catalog
        row-4-sideways:
          files: ["**/internal/{bus,decide,nodeclass,kube}/*.go", "!$test"]
          deny:
            - {pkg: joiner.sh/joiner/internal/bus$, desc: it is in the same row}
            - {pkg: joiner.sh/joiner/internal/decide$, desc: it is in the same row}
            - {pkg: joiner.sh/joiner/internal/nodeclass$, desc: it is in the same row}
            - {pkg: joiner.sh/joiner/internal/kube$, desc: it is in the same row}
        row-5:
          files: ["**/internal/{pack,disruption,story,recording,manifest}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: joiner.sh/joiner/internal/, desc: it is not in a lower row}
          allow:
            - joiner.sh/joiner/internal/pack
            - joiner.sh/joiner/internal/disruption
            - joiner.sh/joiner/internal/story
            - joiner.sh/joiner/internal/recording
            - joiner.sh/joiner/internal/manifest
            - joiner.sh/joiner/internal/snapshot
            - joiner.sh/joiner/internal/world
            - joiner.sh/joiner/internal/fit
            - joiner.sh/joiner/internal/translate
            - joiner.sh/joiner/internal/bootstrap
            - joiner.sh/joiner/internal/sizing
            - joiner.sh/joiner/internal/model
            - joiner.sh/joiner/internal/apis
            - joiner.sh/joiner/internal/catalog
        row-5-sideways:
          files: ["**/internal/{pack,disruption,story,recording,manifest}/*.go", "!$test"]
          deny:
            - {pkg: joiner.sh/joiner/internal/pack$, desc: it is in the same row}
            - {pkg: joiner.sh/joiner/internal/disruption$, desc: it is in the same row}
            - {pkg: joiner.sh/joiner/internal/story$, desc: it is in the same row}
            - {pkg: joiner.sh/joiner/internal/recording$, desc: it is in the same row}
            - {pkg: joiner.sh/joiner/internal/manifest$, desc: it is in the same row}
        row-6:
          files: ["**/internal/snapshot/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: joiner.sh/joiner/internal/, desc: it is not in a lower row}
          allow:
            - joiner.sh/joiner/internal/world
            - joiner.sh/joiner/internal/fit
            - joiner.sh/joiner/internal/translate
            - joiner.sh/joiner/internal/bootstrap
            - joiner.sh/joiner/internal/sizing
            - joiner.sh/joiner/internal/model
            - joiner.sh/joiner/internal/apis
            - joiner.sh/joiner/internal/catalog
        row-7:
          files: ["**/internal/{world,fit,translate,bootstrap}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: joiner.sh/joiner/internal/, desc: it is not in a lower row}
          allow:
            - joiner.sh/joiner/internal/world
            - joiner.sh/joiner/internal/fit
            - joiner.sh/joiner/internal/translate
            - joiner.sh/joiner/internal/bootstrap
            - joiner.sh/joiner/internal/sizing
            - joiner.sh/joiner/internal/model
            - joiner.sh/joiner/internal/apis
            - joiner.sh/joiner/internal/catalog
        row-7-sideways:
          files: ["**/internal/{world,fit,translate,bootstrap}/*.go", "!$test"]
          deny:
            - {pkg: joiner.sh/joiner/internal/world$, desc: it is in the same row}
            - {pkg: joiner.sh/joiner/internal/fit$, desc: it is in the same row}
            - {pkg: joiner.sh/joiner/internal/translate$, desc: it is in the same row}
            - {pkg: joiner.sh/joiner/internal/bootstrap$, desc: it is in the same row}
        row-8:
          files: ["**/internal/sizing/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: joiner.sh/joiner/internal/, desc: it is not in a lower row}
          allow:
            - joiner.sh/joiner/internal/sizing
            - joiner.sh/joiner/internal/model
            - joiner.sh/joiner/internal/apis
            - joiner.sh/joiner/internal/catalog
        row-9:
          files: ["**/internal/{model,apis,catalog,leaktest}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: joiner.sh/joiner/internal/, desc: it is not in a lower row}
          allow:
            - joiner.sh/joiner/internal/model
            - joiner.sh/joiner/internal/apis
            - joiner.sh/joiner/internal/catalog
        row-9-sideways:
          files: ["**/internal/{model,apis,catalog,leaktest}/*.go", "!$test"]
          deny:
            - {pkg: joiner.sh/joiner/internal/model$, desc: it is in the same row}
            - {pkg: joiner.sh/joiner/internal/apis$, desc: it is in the same row}
            - {pkg: joiner.sh/joiner/internal/catalog$, desc: it is in the same row}
        # Services talk only through the log.
        watcher-is-private:
          files: ["**/{internal,services}/**", "!**/{internal,services}/{watcher,cli}/**"]
          deny:
            - pkg: joiner.sh/joiner/internal/watcher
              desc: services never import one another
        scheduler-is-private:
          files: ["**/{internal,services}/**", "!**/{internal,services}/{scheduler,cli}/**"]
          deny:
            - pkg: joiner.sh/joiner/internal/scheduler
              desc: services never import one another
        launcher-is-private:
          files: ["**/{internal,services}/**", "!**/{internal,services}/{launcher,cli}/**"]
          deny:
            - pkg: joiner.sh/joiner/internal/launcher
              desc: services never import one another
        steward-is-private:
          files: ["**/{internal,services}/**", "!**/{internal,services}/{steward,cli}/**"]
          deny:
            - pkg: joiner.sh/joiner/internal/steward
              desc: services never import one another
        metrics-is-private:
          files: ["**/{internal,services}/**", "!**/{internal,services}/{metrics,cli}/**"]
          deny:
            - pkg: joiner.sh/joiner/internal/metrics
              desc: services never import one another
        console-is-private:
          files: ["**/{internal,services}/**", "!**/{internal,services}/{console,cli}/**"]
          deny:
            - pkg: joiner.sh/joiner/internal/console
              desc: services never import one another
        e2e-is-private:
          files: ["$all", "!**/e2e/**"]
          deny:
            - pkg: joiner.sh/joiner/e2e
              desc: nothing outside e2e imports it
        ec2sim-is-independent:
          files: ["**/e2e/ec2sim/**", "**/e2e/cmd/ec2sim/**"]
          list-mode: lax
          deny:
            - pkg: joiner.sh/joiner/internal/
              desc: a simulator that shared the product's rules would share its mistakes
          allow:
            - joiner.sh/joiner/internal/catalog
  exclusions:
    generated: strict
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
