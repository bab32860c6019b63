releases:
  - {name: app, namespace: format1, chart: ./app, values: {color: blue}, writeOnly: {pw: PW}}
