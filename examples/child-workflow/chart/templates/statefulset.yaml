# Its image is made up, so it runs only in the sandbox.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shop
  annotations:
    stayput.dev/rollout: 'steps: [1, pause]'
spec:
  replicas: 3
  serviceName: shop
  selector:
    matchLabels: { app: shop }
  template:
    metadata:
      labels: { app: shop }
    spec:
      containers:
        - name: app
          image: '{{ .Values.image }}'
          readinessProbe:
            tcpSocket: { port: 8080 }
