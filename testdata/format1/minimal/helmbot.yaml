releases:
  - {name: app, namespace: format1, chart: ./app, values: {color: red}, writeOnly: {pw: PW}}
