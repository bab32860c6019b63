releases:
  - name: app
    namespace: format1-failed
    chart: ./app
    values: {color: blue}
    writeOnly: {password: PW}
