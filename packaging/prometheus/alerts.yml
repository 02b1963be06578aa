# Sample alert rules for Drover. Scrape each application as a job of its own whose name starts with "drover".
# Every node reports the same figures for a queue, so the rules take their maximum.
groups:
  - name: drover
    rules:
      - alert: DroverNodeDown
        expr: up{job=~"drover.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: DroverStoreInTrouble
        expr: drover_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot use its store; `drover doctor` says why"
      - alert: DroverQueueStalled
        expr: max by (job, queue, reason) (drover_queue_held{reason=~"unserved|cannot_boot|breaker"}) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The queue {{ $labels.queue }} is not moving: {{ $labels.reason }}"
      - alert: DroverQueueBehind
        expr: max by (job, queue) (drover_queue_wait_seconds) > 300 unless max by (job, queue) (drover_queue_paused) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The oldest job of {{ $labels.queue }} has waited {{ $value | humanizeDuration }}"
      - alert: DroverJobsFailing
        expr: |
          max by (job, queue) (
            rate(drover_queue_failed_total[5m]) / (rate(drover_queue_failed_total[5m]) + rate(drover_queue_done_total[5m]))
          ) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the attempts in {{ $labels.queue }} fail"
      - alert: DroverDeadJobs
        expr: max by (job, queue) (drover_queue_jobs{state="dead"}) > 0
        labels: { severity: warning }
        annotations:
          summary: "The queue {{ $labels.queue }} has {{ $value }} dead jobs"
      - alert: DroverChildFailing
        expr: drover_children_failing > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} on {{ $labels.instance }} keeps failing"
      - alert: DroverSourceHeldUp
        expr: drover_source_up == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The source {{ $labels.source }} on {{ $labels.instance }} is held up"
