version: "2"

run:
  timeout: 10m

linters:
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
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
    forbidigo:
      forbid:
        - pattern: \.Reveal$
          msg: only the packages listed under exclusions may unseal a secret, a real manifest or a live object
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
    # Imports run down this list only: cli, bot, adopt, apply, plan, render and transition, helm, kube and diff,
    # result, config. report imports result alone.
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
          files: ["**/internal/report/**", "!$test"]
          list-mode: lax
          allow: [github.com/OWNER/helmbot/internal/result]
          deny: [{pkg: github.com/OWNER/helmbot/internal, desc: "report has only public data, from result"}]
        apply:
          files: ["**/internal/apply/**"]
          deny:
            - *bot
            - &adopt {pkg: github.com/OWNER/helmbot/internal/adopt}
            - &git {pkg: github.com/OWNER/helmbot/internal/git}
            - &report {pkg: github.com/OWNER/helmbot/internal/report}
        plan:
          files: ["**/internal/plan/**"]
          deny: [*bot, *adopt, *git, *report, &apply {pkg: github.com/OWNER/helmbot/internal/apply}]
        render:
          files: ["**/internal/render/**"]
          deny:
            - *bot
            - *adopt
            - *git
            - *report
            - *apply
            - &plan {pkg: github.com/OWNER/helmbot/internal/plan}
            - &transition {pkg: github.com/OWNER/helmbot/internal/transition}
        transition:
          files: ["**/internal/transition/**"]
          deny: [*bot, *adopt, *git, *report, *apply, *plan, &render {pkg: github.com/OWNER/helmbot/internal/render}]
        helm:
          files: ["**/internal/helm/**"]
          deny: [*bot, *adopt, *report, *apply, *plan, *render, *transition]
        bottom:
          files:
            - "**/internal/diff/**"
            - "**/internal/kube/**"
            - "**/internal/github/**"
            - "**/internal/git/**"
            - "**/internal/config/**"
            - "**/internal/result/**"
            - "!$test"
          deny:
            - *bot
            - *adopt
            - *git
            - *report
            - *apply
            - *plan
            - *render
            - *transition
            - {pkg: github.com/OWNER/helmbot/internal/helm}
            - {pkg: github.com/OWNER/helmbot/internal/diff}
            - {pkg: github.com/OWNER/helmbot/internal/kube}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [funlen, forbidigo]}
      # These handle real values. adopt does so to tell a release's credentials from its settings.
      - {path: ^internal/(secret|kube|helm|render|transition|adopt)/, linters: [forbidigo]}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/OWNER/helmbot]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
