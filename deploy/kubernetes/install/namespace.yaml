apiVersion: v1
kind: Namespace
metadata:
  name: millrace
  labels:
    # Keeps even someone who holds the server's credentials from starting a privileged pod.
    pod-security.kubernetes.io/enforce: restricted
