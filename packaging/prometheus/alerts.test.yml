# Run with `promtool test rules alerts.test.yml`.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'drover_queue_wait_seconds{job="drover",instance="a",queue="mail"}', values: "600x20" }
      - { series: 'drover_queue_wait_seconds{job="drover",instance="b",queue="mail"}', values: "600x20" }
      - { series: 'drover_queue_wait_seconds{job="drover",instance="a",queue="paused"}', values: "600x20" }
      - { series: 'drover_queue_paused{job="drover",instance="a",queue="paused"}', values: "1x20" }
      - { series: 'drover_queue_done_total{job="drover",instance="a",queue="mail"}', values: "0+75x20" }
      - { series: 'drover_queue_failed_total{job="drover",instance="a",queue="mail"}', values: "0+25x20" }
      - { series: 'drover_queue_done_total{job="drover",instance="a",queue="paused"}', values: "9x20" }
      - { series: 'drover_queue_failed_total{job="drover",instance="a",queue="paused"}', values: "9x20" }
    alert_rule_test:
      - eval_time: 20m
        alertname: DroverQueueBehind
        exp_alerts:
          - exp_labels: { severity: warning, job: drover, queue: mail }
            exp_annotations: { summary: The oldest job of mail has waited 10m 0s }
      - eval_time: 20m
        alertname: DroverJobsFailing
        exp_alerts:
          - exp_labels: { severity: warning, job: drover, queue: mail }
            exp_annotations: { summary: 25% of the attempts in mail fail }
