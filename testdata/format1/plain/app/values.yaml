replicas: 1
port: 80
