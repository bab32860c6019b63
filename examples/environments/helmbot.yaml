# Copy charts/ from ../basic beside this file.
clusters:
  staging: {context: staging}
  production: {context: production}

policy:
  staging: {approvals: 0}     # anyone with write permission may /apply
  production: {apply: merge}  # only merges deploy

defaults:
  createNamespace: true

releases:
  - name: web
    namespace: shop
    cluster: staging
    chart: ./charts/web
    writeOnly:
      database.password: DB_PASSWORD

  - name: web
    namespace: shop
    cluster: production
    chart: ./charts/web
    values:
      replicas: 3
    writeOnly:
      database.password: DB_PASSWORD  # each job gets its own environment's value
