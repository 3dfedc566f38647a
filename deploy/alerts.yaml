groups:
  - name: sartor
    rules:
      - alert: SartorCannotCountJobs
        expr: absent(sartor_jobs)
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "No orchestrator is up, or none can reach the database." }
      - alert: SartorQueueIsStuck
        expr: max(sartor_oldest_queued_seconds) > 600
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "A job has been queued for {{ $value | humanizeDuration }}." }
      - alert: SartorJobsAreFailing
        expr: >-
          sum(rate(sartor_jobs_ended_total{code!~"OK|INVALID_ARGUMENT"}[15m]))
          / sum(rate(sartor_jobs_ended_total[15m])) > 0.05
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "{{ $value | humanizePercentage }} of jobs fail through no fault of their input." }
      - alert: SartorCallsAreFailing
        expr: sum by (method) (rate(sartor_calls_total{code=~"INTERNAL|UNAVAILABLE"}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.method }} keeps failing." }
      - alert: SartorIsRefusingJobs
        expr: sum(rate(sartor_calls_total{method=~"ReconstructOutfit|AnimateOutfit|Upload.*", code="RESOURCE_EXHAUSTED"}[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "The queue, a tenant's quota or the storage is full." }
      - alert: SartorStageIsSlow
        expr: histogram_quantile(0.9, sum by (stage, le) (rate(sartor_stage_seconds_bucket[15m]))) > 64
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Calls to {{ $labels.stage }} take over a minute, waiting included." }
