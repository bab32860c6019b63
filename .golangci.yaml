version: "2"

run:
  timeout: 10m

linters:
  enable:
    - bodyclose
    - depguard
    - errorlint
    - funlen
    - gocognit
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    funlen:
      lines: 70
      statements: 50
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-strings
        - name: indent-error-flow
        - name: var-naming
    # Imports run down this list only: bot, adopt, report, apply, plan, helm, diff, kube, github, git, config.
    depguard:
      rules:
        helm-sdk:
          files: ["!**/internal/helm/**", "!**/internal/testkit/**", "!$test"]
          deny: [{pkg: helm.sh/helm, desc: only internal/helm uses the Helm SDK}]
        no-testkit:
          files: ["!**/internal/testkit/**", "!$test"]
          deny: [{pkg: github.com/OWNER/helmbot/internal/testkit, desc: testkit is not part of the product}]
        no-fakes:
          files: [$all]
          deny: [{pkg: k8s.io/client-go/kubernetes/fake, desc: cluster behaviour is tested on a real API server}]
        adopt:
          files: ["**/internal/adopt/**"]
          deny: [&bot {pkg: github.com/OWNER/helmbot/internal/bot}]
        report:
          files: ["**/internal/report/**"]
          deny: [*bot, &adopt {pkg: github.com/OWNER/helmbot/internal/adopt}, &git {pkg: github.com/OWNER/helmbot/internal/git}]
        apply:
          files: ["**/internal/apply/**"]
          deny: [*bot, *adopt, *git, &report {pkg: github.com/OWNER/helmbot/internal/report}]
        plan:
          files: ["**/internal/plan/**"]
          deny: [*bot, *adopt, *git, *report, &apply {pkg: github.com/OWNER/helmbot/internal/apply}]
        helm:
          files: ["**/internal/helm/**"]
          deny: [*bot, *adopt, *report, *apply, &plan {pkg: github.com/OWNER/helmbot/internal/plan}]
        bottom:
          files: ["**/internal/diff/**", "**/internal/kube/**", "**/internal/github/**", "**/internal/git/**", "**/internal/config/**", "!$test"]
          deny:
            - *bot
            - *adopt
            - *git
            - *report
            - *apply
            - *plan
            - {pkg: github.com/OWNER/helmbot/internal/helm}
            - {pkg: github.com/OWNER/helmbot/internal/diff}
            - {pkg: github.com/OWNER/helmbot/internal/kube}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [funlen]}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/OWNER/helmbot]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
