apiVersion: v1
kind: Namespace
metadata:
  name: mangrove
  labels: {pod-security.kubernetes.io/enforce: baseline}
