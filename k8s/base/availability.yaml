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
    # A replica can use one core, and its CPU request is half a core. So at 100% of the request, the other
    # replicas still have the capacity to take over if one fails.
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 100
