version: "2"

run:
  tests: true
  build-tags: [explore]

linters:
  default: none
  enable:
    - errcheck
    - govet
    - ineffassign
    - lll
    - staticcheck
    - unused
  settings:
    lll:
      line-length: 120
  exclusions:
    rules:
      - linters: [lll]
        source: '^// \+kubebuilder:' # A marker must be one line.

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
