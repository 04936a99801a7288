# Tests of the chart's alert rules, for `promtool test rules`.
rule_files: [../charts/countersign/files/alerts.yaml]
tests:
  - name: a standby replica and a short handover are quiet, a long gap is not
    interval: 1m
    input_series:
      - {series: 'countersign_leader{pod="a"}', values: 1+0x9 0+0x30}
      - {series: 'countersign_leader{pod="b"}', values: 0+0x11 1+0x7 0+0x20}
    alert_rule_test:
      - {alertname: CountersignNoLeader, eval_time: 11m}
      - {alertname: CountersignNoLeader, eval_time: 18m}
      - alertname: CountersignNoLeader
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No replica answers investigations or carries out signed requests.}

  - name: one failed write is quiet, lasting failure and damage are not
    interval: 1m
    input_series:
      - {series: 'countersign_audit_failures_total{chain="reads"}', values: 0+0x9 1+0x20}
      - {series: 'countersign_audit_failures_total{chain="actions"}', values: 0+1x30}
      - {series: 'countersign_audit_damaged{chain="reads"}', values: 0+0x30}
      - {series: 'countersign_audit_damaged{chain="actions"}', values: 1+0x30}
    alert_rule_test:
      - alertname: CountersignAuditFailing
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, chain: actions}
            exp_annotations: {summary: "The actions audit cannot be written, so its work is held back."}
      - alertname: CountersignAuditDamaged
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, chain: actions}
            exp_annotations: {summary: The actions audit does not verify.}

  - name: a large audit alerts until the leader has pruned it
    interval: 1m
    input_series:
      - {series: 'countersign_leader{pod="a"}', values: 1+0x10}
      - {series: 'countersign_leader{pod="b"}', values: 0+0x10}
      - {series: 'countersign_audit_segments{pod="a",chain="reads"}', values: 256+0x10}
      - {series: 'countersign_audit_segments{pod="a",chain="actions"}', values: 17000+0x4 4096+0x5}
      - {series: 'countersign_audit_segments{pod="b",chain="actions"}', values: 17000+0x10}
    alert_rule_test:
      - alertname: CountersignAuditLarge
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, chain: actions}
            exp_annotations: {summary: The actions audit takes more than 256 MiB of etcd.}
      - {alertname: CountersignAuditLarge, eval_time: 8m}

  - name: a rotation that fails for a minute is quiet, one that keeps failing is not
    interval: 1m
    input_series:
      - {series: countersign_key_rotation_failing, values: 0 1 0+0x7 1+0x10}
    alert_rule_test:
      - {alertname: CountersignKeysNotRotating, eval_time: 7m}
      - alertname: CountersignKeysNotRotating
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The keys cannot be rotated or revoked, so the old ones still count."}

  - name: lag and waiting alert only once they last
    interval: 1m
    input_series:
      - {series: countersign_cache_lag_seconds, values: 0+60x40}
      - {series: countersign_oldest_pending_approval_age_seconds, values: 0+60x40}
    alert_rule_test:
      - {alertname: CountersignCacheBehind, eval_time: 8m}
      - {alertname: CountersignApprovalWaiting, eval_time: 29m}
      - alertname: CountersignCacheBehind
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A watch has fallen behind, so answers are incomplete."}
      - alertname: CountersignApprovalWaiting
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A request has waited more than 30 minutes for a signature.}

  - name: the first failure and a later one alert for a while, a denial never
    interval: 1m
    input_series:
      - {series: 'countersign_actions_total{action="rollback",outcome="Failed"}', values: _x20 1+0x29 2+0x10}
      - {series: 'countersign_actions_total{action="scale",outcome="Denied"}', values: 0+1x60}
    alert_rule_test:
      - alertname: CountersignActionFailed
        eval_time: 21m
        exp_alerts: &failed
          - exp_labels: {severity: warning, action: rollback}
            exp_annotations: {summary: A signed rollback failed.}
      - {alertname: CountersignActionFailed, eval_time: 45m}
      - {alertname: CountersignActionFailed, eval_time: 52m, exp_alerts: *failed}
