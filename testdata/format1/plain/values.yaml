replicas: 2
large: 1000000
enabled: yes
