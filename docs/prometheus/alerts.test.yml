# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy fleet raises nothing
    interval: 1m
    input_series:
      - { series: runwatch_read_complete, values: 1x30 }
      - { series: runwatch_read_timestamp_seconds, values: 0+60x30 }
      - { series: 'runwatch_source_read_complete{source="api"}', values: 1x30 }
      - { series: 'runwatch_findings{code="fleet_stalled"}', values: 0x30 }
      - { series: 'runwatch_runs{source="api",verdict="ok"}', values: 4x30 }
      - { series: 'runwatch_runs{source="api",verdict="dead"}', values: 0x30 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 30m, exp_samples: [] }

  - name: the check never ran
    alert_rule_test:
      - eval_time: 6m
        alertname: RunwatchMissing
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: There are no runwatch metrics, so the fleet is not watched

  - name: the check stopped and left a healthy file behind
    interval: 1m
    input_series:
      - { series: runwatch_read_complete, values: 1x10 }
      - { series: runwatch_read_timestamp_seconds, values: 0x10 }
    alert_rule_test:
      - { eval_time: 5m, alertname: RunwatchStale, exp_alerts: [] }
      - eval_time: 6m
        alertname: RunwatchStale
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: The runwatch metrics are 6m 0s old }

  - name: one source is damaged
    interval: 1m
    input_series:
      - { series: runwatch_read_complete, values: 0x10 }
      - { series: 'runwatch_source_read_complete{source="api"}', values: 1x10 }
      - { series: 'runwatch_source_read_complete{source="web"}', values: 0x10 }
    alert_rule_test:
      - eval_time: 4m
        alertname: RunwatchCannotSee
        exp_alerts:
          - exp_labels: { severity: page, source: web }
            exp_annotations: { summary: runwatch could not read web }

  - name: the configuration is broken
    interval: 1m
    input_series:
      - { series: runwatch_read_complete, values: 0x10 }
    alert_rule_test:
      - eval_time: 4m
        alertname: RunwatchCannotSee
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: runwatch could not read anything }

  - name: nothing moves, and runs pile up
    interval: 1m
    input_series:
      - { series: 'runwatch_findings{code="fleet_stalled"}', values: 1x20 }
      - { series: 'runwatch_runs{source="api",verdict="dead"}', values: 2x20 }
      - { series: 'runwatch_runs{source="api",verdict="churning"}', values: 9x20 }
    alert_rule_test:
      - eval_time: 3m
        alertname: RunwatchFinding
        exp_alerts:
          - exp_labels: { severity: page, code: fleet_stalled }
            exp_annotations: { summary: runwatch finds fleet_stalled in the fleet }
      - eval_time: 6m
        alertname: RunwatchRunsStuck
        exp_alerts:
          - exp_labels: { severity: page, source: api, verdict: dead }
            exp_annotations: { summary: 2 dead in api }
      - eval_time: 16m
        alertname: RunwatchRunsHeld
        exp_alerts:
          - exp_labels: { severity: ticket, source: api, verdict: churning }
            exp_annotations: { summary: 9 churning in api }

  - name: a queue fails, and a run never ends
    interval: 1m
    input_series:
      - { series: 'runwatch_findings{code="runs_failing",source="api",queue="index"}', values: 1x20 }
      - { series: 'runwatch_runs{source="api",verdict="over_budget"}', values: 1x20 }
    alert_rule_test:
      - eval_time: 3m
        alertname: RunwatchFinding
        exp_alerts:
          - exp_labels: { severity: page, code: runs_failing, source: api, queue: index }
            exp_annotations: { summary: runwatch finds runs_failing in api }
      - eval_time: 16m
        alertname: RunwatchRunsHeld
        exp_alerts:
          - exp_labels: { severity: ticket, source: api, verdict: over_budget }
            exp_annotations: { summary: 1 over_budget in api }

  - name: a usage limit explains a stalled fleet
    interval: 1m
    input_series:
      - { series: 'runwatch_findings{code="rate_limited"}', values: 1x20 }
      - { series: 'runwatch_findings{code="fleet_stalled"}', values: 1x20 }
      - { series: 'runwatch_explained_findings{code="fleet_stalled"}', values: 1x20 }
    alert_rule_test:
      - eval_time: 3m
        alertname: RunwatchFinding
        exp_alerts:
          - exp_labels: { severity: page, code: rate_limited }
            exp_annotations: { summary: runwatch finds rate_limited in the fleet }

  - name: a stopped service explains a stalled fleet and some of the stalled runs
    interval: 1m
    input_series:
      - { series: 'runwatch_findings{code="service_down",source="api"}', values: 1x20 }
      - { series: 'runwatch_findings{code="fleet_stalled"}', values: 1x20 }
      - { series: 'runwatch_explained_findings{code="fleet_stalled"}', values: 1x20 }
      - { series: 'runwatch_runs{source="api",queue="a",verdict="stalled"}', values: 4x20 }
      - { series: 'runwatch_explained_runs{source="api",queue="a",verdict="stalled"}', values: 4x20 }
      - { series: 'runwatch_runs{source="api",queue="b",verdict="stalled"}', values: 2x20 }
      - { series: 'runwatch_explained_runs{source="api",queue="b",verdict="stalled"}', values: 1x20 }
    alert_rule_test:
      - eval_time: 3m
        alertname: RunwatchFinding
        exp_alerts:
          - exp_labels: { severity: page, code: service_down, source: api }
            exp_annotations: { summary: runwatch finds service_down in api }
      - eval_time: 6m
        alertname: RunwatchRunsStuck
        exp_alerts:
          - exp_labels: { severity: page, source: api, queue: b, verdict: stalled }
            exp_annotations: { summary: 2 stalled in api }
