# Runs Stayput on real kubelets: the image, the chart, `stayput verify`, and one Helm upgrade.
name: Kind

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: azure/setup-helm@v4
      - uses: helm/kind-action@v1
        with: { cluster_name: stayput }
      - name: Build the image
        run: |
          docker build -t stayput:ci .
          kind load docker-image stayput:ci --name stayput
      - name: Install the chart
        run: >-
          helm install stayput ./chart -n stayput --create-namespace --wait
          --set image.repository=stayput,image.tag=ci
      - name: Verify the node
        run: helm test stayput -n stayput --logs
      - name: Upgrade a chart in place
        run: .ci/helm-upgrade nginx:1.27 nginx:1.28
      - name: Show what went wrong
        if: failure()
        run: |
          kubectl get pods,rollouts.stayput.dev -A -o wide
          kubectl logs -n stayput -l app.kubernetes.io/name=stayput --tail 200 --prefix
