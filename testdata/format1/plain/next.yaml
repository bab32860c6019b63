releases:
  - name: app
    namespace: format1-plain
    chart: ./app
    valuesFiles: [values.yaml]
    values: {color: blue}
