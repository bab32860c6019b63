releases:
  - name: web
    namespace: shop
    chart: ./charts/web
    createNamespace: true
    values:
      greeting: Hello
    writeOnly:
      # The value of HELMBOT_SECRET_DB_PASSWORD: sent with every apply, and never shown.
      database.password: DB_PASSWORD
