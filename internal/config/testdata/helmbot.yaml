x-team: &team
  labels: {team: checkout}
defaults:
  namespace: shop
  timeout: 10m
  timeouts: {read: 30s}
clusters:
  prod: {context: prod-eu, qps: 50, burst: 100, driver: configmap}
policy:
  prod: {approvals: 2, permission: maintain}
repositories:
  public: https://charts.example.com
  private:
    url: oci://registry.example.com/charts
    username: ci
    passwordSecret: REGISTRY_TOKEN
    caFile: certs/ca.pem
postRenderers:
  label: {command: ./scripts/label.sh, args: [--team, checkout]}
schemaHosts: [schemas.example.com]
releases:
  - name: db
    chart: postgres
    repository: public
    version: ^2.1
    timeout: 20m
  - <<: *team
    name: api
    cluster: prod
    chart: ./charts/api
    needs: [db]
    wait: false
    maxHistory: 0
    valuesFiles: [values/api.yaml]
    values:
      replicas: 2
    set:
      - {name: image.tag, value: "007", type: string}
    fromReleases:
      config.dbRevision: {release: db, field: revision}
    writeOnly:
      db.password: DB_PASSWORD
      gcp.key: {secret: GCP_KEY, example: '{"type": "service_account"}'}
    postRenderer: label
    patches:
      - target: {kind: Deployment}
        patch:
          - {op: add, path: /spec/paused, value: true}
    ignore:
      - spec.replicas
      - {kind: Secret, name: tls, path: 'data.tls\.crt'}
    allowDelete: [PersistentVolumeClaim/cache]
    dropValues: [legacy.flag]
