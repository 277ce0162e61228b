# A Prometheus rule file. Each gauge is read over 90 seconds, so that a change of
# leader does not start an alert's wait again.
groups:
  - name: backflow
    rules:
      - alert: BackflowWritesDropped
        # increase() misses what a series had counted before its first scrape.
        expr: |
          sum by (namespace, name, reason) (
            (max_over_time(git_writes_dropped_total[15m]) unless last_over_time(git_writes_dropped_total[1h] offset 15m))
            or increase(git_writes_dropped_total[15m])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: GitTarget {{ $labels.namespace }}/{{ $labels.name }} dropped edits ({{ $labels.reason }}).
          description: >-
            Run "kubectl -n {{ $labels.namespace }} describe gittarget {{ $labels.name }}".
            Correct what status.refused or RenderMatchesLive names. After a drop at a bound,
            mend the slow list or the Git outage; a snapshot then brings Git up to date.
            An expired change waited for a decision in vain, and must be made again.

      - alert: BackflowHistoryGap
        # A gap is mostly found at a start, before the first scrape.
        expr: |
          sum by (namespace, name) (
            (max_over_time(backflow_history_gaps_total[15m]) unless last_over_time(backflow_history_gaps_total[1h] offset 15m))
            or increase(backflow_history_gaps_total[15m])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: GitTarget {{ $labels.namespace }}/{{ $labels.name }} missed a part of its cluster's history.
          description: >-
            It was not watching for longer than the API server remembers, or etcd was restored. Edits of
            that time have no authors, and deleted objects may keep their documents. Run
            "backflow pending -n {{ $labels.namespace }} {{ $labels.name }}", and decide what waits.

      - alert: BackflowChangesWaiting
        expr: >-
          max by (namespace, name, reason) (max_over_time(backflow_pending_changes{reason!~"Held|Unpushed|InReview|Removal"}[90s])) > 0
          or max by (namespace, name, reason) (max_over_time(backflow_pending_changes{reason="Removal"}[90s])) > 0
          and max by (namespace, name, reason) (max_over_time(backflow_pending_changes{reason="Removal"}[90s] offset 1h)) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Changes of GitTarget {{ $labels.namespace }}/{{ $labels.name }} wait for a decision ({{ $labels.reason }}).
          description: >-
            They are not in Git, and an applier may undo them. Run
            "backflow pending -n {{ $labels.namespace }} {{ $labels.name }}", and approve or discard each.

      - alert: BackflowAppliersHeld
        expr: max by (namespace, name) (max_over_time(appliers_held[90s])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: An applier of GitBranch {{ $labels.namespace }}/{{ $labels.name }} is not being asked to apply.
          description: >-
            Edits that it overwrites are not put back. Run "backflow status -A", and mend
            the target of this branch whose snapshot or folder is not in Git yet.

      - alert: BackflowApplierFailing
        expr: max by (namespace, name) (max_over_time(backflow_applier_state{state=~"failing|stalled"}[90s])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The folder of GitTarget {{ $labels.namespace }}/{{ $labels.name }} is not being applied.
          description: >-
            Edits that its applier overwrites are not put back. Run
            "backflow status -n {{ $labels.namespace }} {{ $labels.name }}", and correct what the condition Applied names.

      - alert: BackflowEditsHeld
        expr: max by (namespace, name) (max_over_time(backflow_held_edits[90s])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Edits of GitTarget {{ $labels.namespace }}/{{ $labels.name }} wait for a snapshot.
          description: >-
            They are dropped at spec.fidelity.holdTimeout. The condition StreamsRunning names
            a list that has not finished; if there is none, check the GitBranch.

      - alert: BackflowTargetStalled
        expr: max by (namespace, name) (max_over_time(backflow_target_state{state="stalled"}[90s])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: GitTarget {{ $labels.namespace }}/{{ $labels.name }} is stalled.
          description: >-
            It will not recover by itself. Run "backflow status -n {{ $labels.namespace }}",
            and correct what the message names.

      - alert: BackflowTargetNotReady
        expr: max by (namespace, name) (max_over_time(backflow_target_state{state=~"progressing|retrying"}[90s])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: GitTarget {{ $labels.namespace }}/{{ $labels.name }} keeps trying, and is not ready.
          description: >-
            Run "backflow status -n {{ $labels.namespace }}". The usual causes are a kind that
            the operator may not list, and a cluster or Git host that does not answer.

      - alert: BackflowPushesFailing
        expr: max by (namespace, name) (max_over_time(backflow_branch_state{state=~"retrying|stalled"}[90s])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: GitBranch {{ $labels.namespace }}/{{ $labels.name }} cannot push.
          description: >-
            Edits are retained up to spec.retainedBytesLimit, and "backflow pending -A" lists them.
            Run "backflow status -n {{ $labels.namespace }}" for the server's answer, and check
            the credentials and the branch's protection rules.

      - alert: BackflowBranchUnserved
        expr: max by (namespace, name) (max_over_time(backflow_branch_served[90s])) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No running shard serves GitBranch {{ $labels.namespace }}/{{ $labels.name }}.
          description: >-
            Nothing of its targets is mirrored. Give it labels that the selector of one shard
            matches, or check that shard's pods.

      - alert: BackflowNoLeader
        # The last number is that of the shards.
        expr: (count(max by (name) (leader_election_master_status{name=~"backflow-.*"}) == 1) or vector(0)) < 1
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Backflow, or one of its shards, has no leader or is not being scraped.
          description: >-
            Nothing is mirrored, and the other alerts are blind. Check the operator's pods,
            their logs, and its Leases.
