use serde_json::json;

use super::*;
use crate::{model::Terminated, redact::tail::CONTEXT_LINES};

const SECRET: &str = "swordfish";
/// Multi-line forms: a heading, an item that may repeat, and the end. `§` is the secret.
const BLOCKS: [(&str, &str, &str); 9] = [
    ("password: |", "  §", "next: 1"),
    ("db:\n  password: >-", "    two § words\n", "  host: db"),
    ("- name: API_TOKEN\n  value: |", "    §", "- name: PORT"),
    ("passwords:", "- §", "hosts: []"),
    ("{\"tokens\": [", "\"§\",", "\"§\"]}"),
    ("tokens: [", "§,", "§]"),
    ("-----BEGIN KEY-----", "§§§", "§\n-----END KEY-----"),
    ("name: DB_PASSWORD", "", "value: §"),
    ("*2\r\n$4\r\nAUTH\r", "", "$9\r\n§\r"),
];

fn get_line_time(index: usize) -> DateTime<Utc> {
    DateTime::from_timestamp(1_800_000_000 + 10 * index as i64, 0).unwrap()
}

fn build_block((heading, item, end): (&str, &str, &str), item_count: usize) -> String {
    let items = if item.is_empty() { String::new() } else { format!("{item}\n").repeat(item_count) };
    format!("{heading}\n{items}{end}\nINFO done\n").replace('§', SECRET)
}

/// Returns each line of `text` with a timestamp. The container starts with line 0.
fn add_timestamps(text: &str) -> Vec<String> {
    let lines = text.split_inclusive('\n').enumerate();
    lines.map(|(index, line)| format!("{} {line}", get_line_time(index).to_rfc3339())).collect()
}

fn read_log(fetched: FetchedLog<'_>) -> (String, bool) {
    let status = json!({"name": "app", "state": {"running": {"startedAt": get_line_time(0)}}});
    let pod: Pod = serde_json::from_value(json!({"metadata": {}, "status": {"containerStatuses": [status]}})).unwrap();
    let request = LogRequest { container: "app".into(), tail_lines: Some(5000), ..LogRequest::default() };
    let encoded = fetched.encode();
    let log = RedactedLog::new(&encoded, &request, &pod, &Redactor::default());
    assert_eq!(log.text.matches('\n').count(), log.timestamps.len());
    (log.text, log.is_incomplete)
}

#[test]
fn window_selects_lines_without_changing_their_redaction() {
    for block in BLOCKS {
        for item_count in [2, 3 * CONTEXT_LINES] {
            let lines = add_timestamps(&format!("  banner\n{}", build_block(block, item_count)));
            let text = lines.concat();
            let (whole, _) = read_log(FetchedLog { text: &text, ..FetchedLog::default() });
            assert!(whole.starts_with("  banner\n") && !whole.contains(SECRET), "{block:?}");
            for index in (0..4).chain(lines.len().saturating_sub(5)..=lines.len()) {
                let window_start = Some(get_line_time(index));
                let expected: String = whole.split_inclusive('\n').skip(index).collect();
                let actual = read_log(FetchedLog { window_start, text: &text, is_truncated: false });
                assert_eq!(actual, (expected, false), "{block:?} from line {index}");
            }
        }
    }
}

#[test]
fn truncation_at_any_line_reveals_no_secret() {
    let padding = "INFO served\n".repeat(CONTEXT_LINES);
    for block in BLOCKS {
        for (item_count, padding) in [(2, padding.as_str()), (2 * CONTEXT_LINES, "")] {
            let lines = add_timestamps(&(build_block(block, item_count) + padding + "INFO last\n"));
            for index in 0..lines.len().min(5) {
                let text = lines[index..].concat();
                let (shown, is_incomplete) =
                    read_log(FetchedLog { is_truncated: true, window_start: None, text: &text });
                assert!(is_incomplete && !shown.contains(SECRET), "{block:?} from line {index}");
                assert!(lines.len() - index <= CONTEXT_LINES || shown.ends_with("INFO last\n"), "{block:?}");
            }
        }
    }
}

#[test]
fn rotated_log_hides_continuation_lines_without_a_heading() {
    for block in BLOCKS {
        let lines = add_timestamps(&build_block(block, 3));
        let text = lines[block.0.lines().count()..].concat();
        let (shown, _) = read_log(FetchedLog { text: &text, ..FetchedLog::default() });
        assert!(!shown.contains(SECRET) && shown.ends_with("INFO done\n"), "{shown}");
    }
}

#[test]
fn rotated_log_keeps_ordinary_lines() {
    for line in [
        " GET /orders 200 in 20ms",
        "   INFO  Server running",
        "  2027-01-01 12:00:00 /orders",
        "\tat shop.Ledger.open(Ledger.java:7)",
        r#"{"level":"info","msg":"served"}"#,
        "42",
    ] {
        let expected = format!("{line}\n").repeat(3);
        let text = add_timestamps(&format!("rotated\n{expected}"))[1..].concat();
        assert_eq!(read_log(FetchedLog { text: &text, ..FetchedLog::default() }).0, expected);
    }
}

#[test]
fn termination_message_loses_its_start_only_at_a_kubelet_limit() {
    let parse_message = |message: &str| {
        let terminated: Terminated = serde_json::from_value(json!({"message": message})).unwrap();
        terminated.message.to_string()
    };
    let log = format!("password: |\n{}FATAL bad config\n", format!("  {SECRET}\n").repeat(500));
    let last_lines = log.split_inclusive('\n').skip(502 - 80).collect::<String>();
    for message in [&log[log.len() - 2048..], &log[log.len() - 4096..], &last_lines] {
        assert_eq!(parse_message(message), "FATAL bad config\n");
    }
    for message in ["  bad config".to_owned(), "bad config ".repeat(300)] {
        assert_eq!(parse_message(&message), message);
    }
}
