version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck and unused
  enable:
    - copyloopvar
    - errorlint
    - gocritic
    - godox
    - intrange
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions: # these return the error that they are given or have recorded, for more notes
        - (*github.com/tilego/tilego/internal/diag.Error).Note
        - github.com/tilego/tilego/internal/diag.Advise
        - (*github.com/tilego/tilego/internal/front/gosrc/load.walker).refuse
    gocritic:
      disabled-checks: [appendAssign]
    staticcheck:
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF*] # the default, less an editor's quick fixes
    lll:
      line-length: 160
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,testing.TB"
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck, disableChecksOnMethods]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: var-naming
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: ^(tl/|kernels/|examples/\w+/kernels?\.go) # to Go, the functions of tl never return
        text: SA400[69]
      - path: ^tl/ # a conversion keeps a product from fusing
        linters: [unconvert]
      - path: ^internal/front/gosrc/(plain|corners|headers)_test.go # they test each odd corner of Go
        linters: [intrange, gocritic, ineffassign, wastedassign, staticcheck]
      - path: (^examples/|example_test.go)
        text: exitAfterDefer

issues:
  max-same-issues: 0

formatters:
  enable:
    - gofmt
