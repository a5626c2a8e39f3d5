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
        # The rules inside internal/ are in internal/imports_test.go.
        e2e-is-private:
          files: ["$all", "!**/e2e/**"]
          deny:
            - pkg: joiner.sh/joiner/e2e
              desc: nothing outside e2e imports it
        ec2sim-is-independent:
          files: ["**/e2e/stack/ec2sim/**", "**/e2e/stack/cmd/ec2sim/**"]
          list-mode: lax
          deny:
            - pkg: joiner.sh/joiner/internal/
              desc: a simulator that shared the product's rules would share its mistakes
          allow:
            - joiner.sh/joiner/internal/aws/catalog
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
