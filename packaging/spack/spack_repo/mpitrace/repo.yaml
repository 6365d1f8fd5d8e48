repo:
  namespace: mpitrace
  api: v2.0
