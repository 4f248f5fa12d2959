# Prometheus rules. docs/operations.md says what to do about each alert.
groups:
  - name: hwlab-edge
    rules:
      - alert: HwlabEdgeDown
        # The first operand of `or` finds a namespace whose edge reported in the last day and has stopped.
        # The second fires if no edge has reported in the last day.
        expr: |
          (count by (namespace) (max_over_time(hwlab_edge_info[1d])) unless count by (namespace) (hwlab_edge_info))
          or absent_over_time(hwlab_edge_info[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus gets no metrics from any replica of the edge.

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
          summary: Over 5% of forwarded requests get a 5xx response.

      - alert: HwlabEdgeInternalErrors
        # The second operand of `or` catches the first error: a new series starts at 1, so increase() is 0.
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
          summary: A request failed because of a bug in the edge (internal_error).

      - alert: HwlabEdgeBackendSlow
        expr: |
          histogram_quantile(0.95, sum by (namespace, le) (rate(hwlab_edge_upstream_seconds_bucket[5m]))) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The backend's p95 latency, until the response headers arrive, is over 2.5 s.

      - alert: HwlabEdgeLoginChecksFailing
        expr: |
          sum by (namespace) (rate(hwlab_edge_login_checks_total{result="unknown"}[5m]))
          / sum by (namespace) (rate(hwlab_edge_login_checks_total[5m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 10% of login checks end in an error or a timeout, so signed-in users get 503.

      - alert: HwlabEdgeLoginChecksSlow
        expr: |
          histogram_quantile(0.95, sum by (namespace, le) (rate(hwlab_edge_login_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The p95 time of a login check is over 1 s. At 3 s, signed-in users get 503.

      - alert: HwlabEdgePolicyRejected
        expr: min by (namespace, file) (hwlab_edge_policy_last_reload_ok) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A policy file does not load. Running Pods keep the last valid policy, but no new Pod can start.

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
          summary: A replica uses over 80% of its connection limit (--max-connections).

      - alert: HwlabEdgeRateLimiting
        expr: |
          sum by (namespace, route) (rate(hwlab_edge_requests_total{code="rate_limited"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one request a second on a route is rate limited (429).

      - alert: HwlabEdgeRateStoreDown
        expr: min by (namespace) (hwlab_edge_rate_store_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The rate-limit store (Redis or Valkey) is unreachable, so rate limits apply per replica.

      - alert: HwlabEdgeTunnelDown
        # From kube-state-metrics. An frpc Pod is ready only while the frp server runs its proxy.
        expr: max by (namespace) (kube_deployment_status_replicas_available{deployment="hwlab-cloud-web-frpc"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No frpc Pod is ready, so the public port does not lead to this edge.
