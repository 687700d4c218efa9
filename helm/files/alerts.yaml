groups:
  - name: trialyard
    rules:
      - alert: TrialyardRunStalled
        expr: |
          max by (run) (trialyard_trials_queued + trialyard_trials_running) > 0
          unless sum by (run) (increase(trialyard_trials_total[5m])) > 0
        for: 25m
        labels: {severity: warning}
        annotations:
          summary: Run {{ $labels.run }} has finished no trial in 30 minutes.
          description: "`trialyard watch {{ $labels.run }}` says what it is waiting for."

      # Counts retries, not faults: a series of faults is born with its first ones in it, which increase() misses.
      - alert: TrialyardFaultSpike
        expr: |
          (sum by (run) (increase(trialyard_retries_total[10m])) >= 5)
          > 0.1 * sum by (run) (increase(trialyard_trials_total[10m]))
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Infrastructure is spoiling over one attempt in ten of run {{ $labels.run }}.
          description: "`trialyard report {{ $labels.run }}` names the node or model endpoint."

      - alert: TrialyardPodsUndeleted
        expr: max by (run) (trialyard_pods_undeleted) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Run {{ $labels.run }} cannot delete {{ $value }} of its pods.
          description: "`trialyard doctor` checks the API server and the permissions."

      # Needs kube-state-metrics, since a driver that is gone reports nothing.
      - alert: TrialyardPodsLeaked
        expr: |
          count(count by (pod) (kube_pod_info{namespace="trialyard-trials"}))
          - (sum(trialyard_trials_running) or vector(0)) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} trial pods belong to no running attempt."
          description: Each pod's annotation trialyard/run names its run, and `trialyard clean RUN` deletes them.
