# Alerts for an operator that uses quietwatch. docs/troubleshooting.md explains them.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: quietwatch
spec:
  groups:
    - name: quietwatch
      rules:
        # The second half covers a count that was already above zero at the first scrape.
        - alert: QuietwatchDiagnosis
          expr: |
            sum by (namespace, job, controller, reason) (
              increase(quietwatch_diagnoses_total[1h]) > 0
              or quietwatch_diagnoses_total > 0 unless quietwatch_diagnoses_total offset 1h
            )
          labels:
            severity: warning
          annotations:
            summary: Controller {{ $labels.controller }} has the diagnosis {{ $labels.reason }}.
            description: A warning in the operator's log names the request, the path and the usual fix.
        - alert: QuietwatchMissedWake
          expr: |
            sum by (namespace, job, controller, watch) (
              increase(quietwatch_missed_wakes_total[1h]) > 0
              or quietwatch_missed_wakes_total > 0 unless quietwatch_missed_wakes_total offset 1h
            )
          labels:
            severity: warning
          annotations:
            summary: The rule of {{ $labels.watch }} in controller {{ $labels.controller }} would miss a change.
            description: A warning in the operator's log names the path. Widen the rule before you remove ObserveOnly.
        # With Adaptive and a delay above one minute, leave out repeat and loop, or take the bucket 125 or 600.
        - alert: QuietwatchLongDelay
          expr: |
            sum by (namespace, job, controller, reason) (
              increase(quietwatch_delay_seconds_count{reason=~"own_writes|pacing|repeat|loop"}[15m])
            )
            - sum by (namespace, job, controller, reason) (
              increase(quietwatch_delay_seconds_bucket{le=~"65|65.0"}[15m])
            ) > 0.5
          labels:
            severity: warning
          annotations:
            summary: A request of controller {{ $labels.controller }} waited for over 65 seconds ({{ $labels.reason }}).
            description: For own_writes, a watch of the operator is stalled. Otherwise check its pacing and Adaptive.
