# Alerts on the metrics of `runwatch stalled -o prometheus`, written once a minute.
groups:
  - name: runwatch
    rules:
      # The first three fire when the others cannot be trusted to.
      - alert: RunwatchMissing
        expr: absent(runwatch_read_complete)
        for: 5m
        labels: { severity: page }
        annotations:
          summary: There are no runwatch metrics, so the fleet is not watched

      - alert: RunwatchStale
        expr: time() - runwatch_read_timestamp_seconds > 300
        labels: { severity: page }
        annotations:
          summary: The runwatch metrics are {{ $value | humanizeDuration }} old

      # Names each source that was not read, or fires bare if the check failed before reading any.
      - alert: RunwatchCannotSee
        expr: runwatch_source_read_complete == 0 or ignoring (source) runwatch_read_complete == 0
        for: 3m
        labels: { severity: page }
        annotations:
          summary: runwatch could not read {{ or $labels.source "anything" }}

      # The rest leave out what another finding explains, so that one cause is one alert.
      - alert: RunwatchFinding
        expr: runwatch_findings > 0 unless runwatch_findings == runwatch_explained_findings
        for: 2m
        labels: { severity: page }
        annotations:
          summary: runwatch finds {{ $labels.code }} in {{ or $labels.source "the fleet" }}

      - alert: RunwatchRunsStuck
        expr: runwatch_runs{verdict=~"needs_reconcile|dead|looping|stalled"} > 0 unless runwatch_runs == runwatch_explained_runs
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $value }} {{ $labels.verdict }} in {{ $labels.source }}"

      - alert: RunwatchRunsHeld
        expr: runwatch_runs{verdict=~"parked|churning|overdue|over_budget"} > 0 unless runwatch_runs == runwatch_explained_runs
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $value }} {{ $labels.verdict }} in {{ $labels.source }}"
