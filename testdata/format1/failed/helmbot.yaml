releases:
  - name: app
    namespace: format1-failed
    chart: ./app
    values: {color: red}
    writeOnly: {password: PW}
