# Prometheus rules. docs/operations.md says what to do about each alert.
groups:
  - name: hwlab-edge
    rules:
      - alert: HwlabEdgeDown
        # The first half names a namespace whose edge has gone; the second covers one that never reported.
        expr: |
          (count by (namespace) (max_over_time(hwlab_edge_info[1d])) unless count by (namespace) (hwlab_edge_info))
          or absent_over_time(hwlab_edge_info[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of the edge reports.

      - alert: HwlabEdgeOneReplica
        expr: count by (namespace) (hwlab_edge_info) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One replica is left, so the next restart is an outage.

      - alert: HwlabEdgeBackendFailing
        expr: |
          sum by (namespace) (rate(hwlab_edge_requests_total{verdict="forward", status=~"5..", code!="internal_error"}[5m]))
          / sum by (namespace) (rate(hwlab_edge_requests_total{verdict="forward"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of forwarded requests end in a server error.

      - alert: HwlabEdgeInternalErrors
        # The second half sees the first error, with which a series begins at 1 and so has no increase.
        expr: |
          sum by (namespace) (
            increase(hwlab_edge_requests_total{code="internal_error"}[15m]) > 0
            or (
              hwlab_edge_requests_total{code="internal_error"}
              unless hwlab_edge_requests_total{code="internal_error"} offset 15m
            )
          )
        labels: {severity: warning}
        annotations:
          summary: The edge failed on a request, through a bug of its own.

      - alert: HwlabEdgeBackendSlow
        expr: |
          histogram_quantile(0.95, sum by (namespace, le) (rate(hwlab_edge_upstream_seconds_bucket[5m]))) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the backend's answers take more than 2.5 s to begin.

      - alert: HwlabEdgeLoginChecksFailing
        expr: |
          sum by (namespace) (rate(hwlab_edge_login_checks_total{result="unknown"}[5m]))
          / sum by (namespace) (rate(hwlab_edge_login_checks_total[5m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 10% of login checks cannot be made, so signed-in users get 503.

      - alert: HwlabEdgePolicyRejected
        expr: min by (namespace, file) (hwlab_edge_policy_last_reload_ok) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A policy file does not load. The last good one serves, but no new pod can start.

      - alert: HwlabEdgePoliciesDiffer
        expr: count by (namespace) (count by (namespace, policy) (hwlab_edge_info)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Replicas enforce different policies.

      - alert: HwlabEdgeNearlyFull
        expr: hwlab_edge_connections / hwlab_edge_max_connections > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica holds over 80% of the connections that it allows.

      - alert: HwlabEdgeRateLimiting
        expr: |
          sum by (namespace, route) (rate(hwlab_edge_requests_total{code="rate_limited"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A route refuses more than one request a second for its rate limit.

      - alert: HwlabEdgeRateStoreDown
        expr: min by (namespace) (hwlab_edge_rate_store_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The rate-limit store is away, so each replica counts alone.

      - alert: HwlabEdgeTunnelDown
        # From kube-state-metrics. An frpc pod is ready only while the frp server runs its proxy.
        expr: max by (namespace) (kube_deployment_status_replicas_available{deployment="hwlab-cloud-web-frpc"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No frpc pod holds the public port, so visitors do not reach this edge.
