replicas: 1
greeting: Welcome
database:
  password: ""
