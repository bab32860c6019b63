defaults: {namespace: format1-rich}
postRenderers:
  rename: {command: sed, args: [s/before-post-rendering/after-post-rendering/]}
releases:
  - name: app
    chart: ./app
    values:
      color: red
      greeting: "{{ .Release.Name }} says hello"
    set:
      - {name: tag, value: "007", type: string}
      - {name: count, value: 3}
      - {name: "hosts[0]", value: a.example.com, type: literal}
      - {name: extra, value: {a: [1, null]}, type: json}
    fromReleases:
      db.revision: {release: db, field: revision}
      db.since: {release: db, field: firstDeployed}
    writeOnly:
      password: PW
      account: {secret: ACCOUNT, example: '{"user": "someone"}'}
    ignore:
      - {kind: Deployment, name: app, path: spec.replicas}
    patches:
      - target: {kind: Deployment}
        patch:
          - {op: add, path: /spec/revisionHistoryLimit, value: 3}
  - name: db
    chart: ./db
    postRenderer: rename
    crds: create
    renderSubchartNotes: true
