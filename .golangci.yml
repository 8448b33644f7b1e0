version: "2"

run:
  tests: true

linters:
  default: standard
  # Only linters whose findings are usually bugs; style is gofmt's job.
  enable:
    - bidichk
    - durationcheck
    - gocheckcompilerdirectives
    - makezero
    - nilnesserr
    - reassign
    - wastedassign
  settings:
    govet:
      enable:
        - nilness
  exclusions:
    presets:
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
