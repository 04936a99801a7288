# docs/operations.md says what to do about each.
groups:
  - name: countersign
    rules:
      - alert: CountersignNoLeader
        expr: absent(countersign_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No replica answers investigations or carries out signed requests.}
      - alert: CountersignAuditFailing
        expr: sum by (chain) (increase(countersign_audit_failures_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "The {{ $labels.chain }} audit cannot be written, so its work is held back."}
      - alert: CountersignAuditDamaged
        expr: max by (chain) (countersign_audit_damaged) > 0
        labels: {severity: critical}
        annotations: {summary: "The {{ $labels.chain }} audit does not verify."}
      - alert: CountersignAuditLarge
        # Only the leader's count is current.
        expr: max by (chain) (countersign_audit_segments and ignoring (chain) countersign_leader == 1) > 16384
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.chain }} audit takes more than 256 MiB of etcd."}
      - alert: CountersignKeysNotRotating
        expr: max(countersign_key_rotation_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The keys cannot be rotated or revoked, so the old ones still count."}
      - alert: CountersignCacheBehind
        expr: max(countersign_cache_lag_seconds) > 60
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A watch has fallen behind, so answers are incomplete."}
      - alert: CountersignApprovalWaiting
        expr: max(countersign_oldest_pending_approval_age_seconds) > 1800
        labels: {severity: warning}
        annotations: {summary: A request has waited more than 30 minutes for a signature.}
      - alert: CountersignActionFailed
        # A series that first appears with a failure has no increase yet.
        expr: >-
          sum by (action) (
            increase(countersign_actions_total{outcome="Failed"}[15m]) > 0
            or countersign_actions_total{outcome="Failed"} unless countersign_actions_total offset 15m
          ) > 0
        labels: {severity: warning}
        annotations: {summary: "A signed {{ $labels.action }} failed."}
