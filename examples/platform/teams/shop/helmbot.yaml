defaults:
  namespace: shop-${{ cluster }}
  needs: [shop-basics]
  labels: {team: shop}

releases:
  - name: api
    secretFiles:
      - secrets/${{ cluster }}.sops.yaml

  - name: web
    values:
      env: {API_URL: "https://api.${{ vars.domain }}"}
    clusters:
      production:
        values: {replicas: 4}
