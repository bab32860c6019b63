defaults: {wait: false, createNamespace: true}
releases:
  - name: db
    namespace: NAMESPACE
    chart: ./charts/app
    valuesFiles: [values/db.yaml]
  - name: api
    namespace: NAMESPACE
    chart: ./charts/app
    needs: [db]
    valuesFiles: [values/api.yaml]
    writeOnly:
      password: API_PASSWORD
