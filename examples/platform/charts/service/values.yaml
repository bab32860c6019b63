replicas: 1
host: ""
image:
  repository: ""
  tag: ""
env: {}
secrets: {}
