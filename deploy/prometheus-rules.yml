# Alerts about damwatch itself, for a scrape job named "damwatch". docs/api.md has the job.
# The dam's own alarms go to damwatch's receivers; these rules say when they might not.
groups:
  - name: damwatch
    rules:
      - alert: DamwatchDown
        expr: up{job="damwatch"} == 0 or absent(up{job="damwatch"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "damwatch {{ $labels.instance }} cannot be scraped: its dam may be unwatched."

      - alert: DamwatchNotWatching
        expr: sum without (status) (damwatch_status{status=~"starting|failing"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "damwatch runs, but is not watching {{ $labels.dam }}."

      - alert: DamwatchFallingBehind
        expr: damwatch_oldest_unscored_seconds > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Readings of {{ $labels.dam }} are stored, but not judged."

      - alert: DamwatchNotDelivering
        expr: damwatch_oldest_unsent_seconds > 600
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.receiver }} is not getting the alarms of {{ $labels.dam }}."

      - alert: DamwatchProblem
        expr: damwatch_problem == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "damwatch on {{ $labels.dam }} has a problem with {{ $labels.subject }}."

      - alert: DamwatchRestarting
        expr: changes(process_start_time_seconds{job="damwatch"}[1h]) > 2
        labels: {severity: warning}
        annotations:
          summary: "damwatch {{ $labels.instance }} keeps restarting."

      - alert: DamwatchRejectingInput
        expr: increase(damwatch_rejects_total[1h]) > 10
        labels: {severity: warning}
        annotations:
          summary: "Input of {{ $labels.dam }} is being rejected: see damwatch rejects."
