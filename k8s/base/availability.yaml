apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hwlab-cloud-web
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: hwlab-cloud-web
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: hwlab-cloud-web
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: hwlab-cloud-web
  minReplicas: 2
  maxReplicas: 8
  metrics:
    # A replica can use one core. 100% of its request is half of that, which leaves room to lose a replica.
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 100
