# For promtool. make test-alerts runs it beside the spec of rules.yaml.
rule_files: [groups.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'quietwatch_diagnoses_total{controller="dns", reason="Fight"}', values: 0+0x100 1+0x100}
      - {series: 'quietwatch_diagnoses_total{controller="dns", reason="Loop"}', values: 0+0x200}
      - {series: 'quietwatch_missed_wakes_total{controller="dns", watch="For Zone"}', values: 1+0x200}
      - {series: 'quietwatch_delay_seconds_count{controller="dns", reason="own_writes"}', values: 0+1x200}
      - {series: 'quietwatch_delay_seconds_bucket{controller="dns", reason="own_writes", le="65"}', values: 0+1x100 100+1x99}
      - {series: 'quietwatch_delay_seconds_count{controller="dns", reason="paused"}', values: 0+1x200}
      - {series: 'quietwatch_delay_seconds_bucket{controller="dns", reason="paused", le="65"}', values: 0+0x200}
    alert_rule_test:
      - {eval_time: 90m, alertname: QuietwatchDiagnosis}
      - {eval_time: 90m, alertname: QuietwatchMissedWake}
      - {eval_time: 90m, alertname: QuietwatchLongDelay}
      - {eval_time: 190m, alertname: QuietwatchDiagnosis}
      - eval_time: 105m
        alertname: QuietwatchDiagnosis
        exp_alerts:
          - exp_labels: {controller: dns, reason: Fight, severity: warning}
            exp_annotations:
              summary: Controller dns has the diagnosis Fight.
              description: A warning in the operator's log names the request, the path and the usual fix.
      - eval_time: 5m
        alertname: QuietwatchMissedWake
        exp_alerts:
          - exp_labels: {controller: dns, watch: For Zone, severity: warning}
            exp_annotations:
              summary: The rule of For Zone in controller dns would miss a change.
              description: A warning in the operator's log names the path. Widen the rule before you remove ObserveOnly.
      - eval_time: 105m
        alertname: QuietwatchLongDelay
        exp_alerts:
          - exp_labels: {controller: dns, reason: own_writes, severity: warning}
            exp_annotations:
              summary: A request of controller dns waited for over 65 seconds (own_writes).
              description: For own_writes, a watch of the operator is stalled. Otherwise check its pacing and Adaptive.
