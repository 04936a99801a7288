//! Picks the lines of a log that explain a failure.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};
use serde_json::Value;

use super::pattern;

/// A line that is longer than this is worth shortening.
const LONG: usize = 300;
/// The score from which a line is taken to state a failure.
const STATES_A_FAILURE: i32 = 30;

/// The lines worth quoting, best first.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Telling<'a> {
    /// At most three lines that differ in more than their numbers.
    pub lines: Vec<Cow<'a, str>>,
    /// Whether the first states a failure. If not, it is merely the last thing that was said.
    pub explains: bool,
}

struct Candidate<'a> {
    text: Cow<'a, str>,
    score: i32,
    position: usize,
    repeats: usize,
}

/// Ranks a log's lines by how well they explain a failure.
pub fn pick(log: &str) -> Telling<'_> {
    let mut by_shape: HashMap<String, Candidate<'_>> = HashMap::new();
    let (mut stopping, mut headline, mut last) = (false, 0, 0);
    for (position, line) in log.lines().enumerate() {
        if !line.bytes().any(|byte| byte.is_ascii_alphabetic()) && line.is_ascii() || is_frame(line) {
            continue;
        }
        let (text, level) = unwrap(line.trim());
        let mut score = score(&text, level);
        // A failure that ends in a colon, such as a panic of Rust, is spelt out on the next line.
        let announces = match text.ends_with(':') {
            true if text.contains("panicked at") => 110,
            true if score >= STATES_A_FAILURE => score,
            _ => 0,
        };
        let announced = std::mem::replace(&mut headline, announces);
        if announced > 0 {
            score = score.max(announced);
        }
        if stopping && score < 90 {
            score -= 25;
        }
        stopping |=
            pattern!(r"(?i-u)shutting down|shutdown (initiated|started|signal)|graceful(ly)? (shut|stop)|sigterm")
                .is_match(&text);
        last = position;
        let shape = text.chars().filter(|letter| !letter.is_ascii_digit()).take(LONG).collect();
        let repeats = by_shape.get(&shape).map_or(1, |seen| seen.repeats + 1);
        by_shape.insert(shape, Candidate { text, score, position, repeats });
    }
    let mut ranked: Vec<_> = by_shape.into_values().collect();
    // What a program says once, or says last, is likelier to be why it ended than what it says all day.
    let rank = |line: &Candidate<'_>| {
        let worn = if line.repeats > 5 && line.score >= STATES_A_FAILURE { 22 } else { 0 };
        (line.score >= STATES_A_FAILURE, line.score - worn + if line.position == last { 15 } else { 0 }, line.position)
    };
    ranked.sort_unstable_by_key(|line| std::cmp::Reverse(rank(line)));
    let explains = ranked.first().is_some_and(|best| best.score >= STATES_A_FAILURE);
    if !explains {
        ranked.sort_unstable_by_key(|line| std::cmp::Reverse((line.score >= 0, line.repeats <= 5, line.position)));
    }
    // "Startup failed" says little without the line before it.
    let curt = ranked.first().filter(|best| word_count(&best.text) < 4 && !concrete().is_match(&best.text));
    let context = [Some(last), curt.and_then(|best| best.position.checked_sub(1))];
    let worth_quoting = |line: &Candidate<'_>| {
        !explains
            || line.score >= STATES_A_FAILURE
            || (context.contains(&Some(line.position)) && line.score >= 0 && line.repeats == 1)
    };
    Telling { lines: ranked.into_iter().filter(worth_quoting).take(3).map(|line| line.text).collect(), explains }
}

fn word_count(text: &str) -> usize {
    text.split(|letter: char| !letter.is_alphabetic()).filter(|word| word.len() > 2).count()
}

/// The part of a long line around its first sign of failure. Redact first: this cuts.
pub fn focus(line: &str) -> &str {
    if line.len() <= LONG {
        return line;
    }
    let found = [fatal(), concrete(), vague()].into_iter().find_map(|words| words.find(line));
    match found.filter(|found| found.end() > LONG / 2) {
        Some(found) => &line[line.floor_char_boundary(found.start().saturating_sub(LONG / 4))..],
        None => line,
    }
}

/// How grave one line is: fatal from 90, an error from 30, a warning from 15.
pub fn gravity(line: &str) -> i32 {
    let (text, level) = unwrap(line.trim());
    if is_frame(line) { 0 } else { score(&text, level) }
}

fn fatal() -> &'static regex::Regex {
    pattern!(
        r"(?-u)\b(FATAL|CRITICAL|PANIC|EMERG)\b|(?i:\b(fatal( error)?|panic):|\[(fatal|emerg|crit)\]|level=(fatal|panic|crit))|^F\d{4} |^Caused by: |^Exception in thread|^(Uncaught |Unhandled exception\. )?[\w.$]*(Error|Exception)( \[\w+\])?: *[!-~]|Segmentation fault"
    )
}

fn concrete() -> &'static regex::Regex {
    pattern!(
        r"(?i-u)not found|no such|denied|refused|undefined|not (set|defined|permitted)|unset|missing|required|invalid|unknown|unrecogni[sz]ed|unexpected|expired|timed? ?out|forbidden|unauthori[sz]ed|already in use|read-only|no space|out of ?memory|does ?n['o]?t exist|bad address|unreachable|malformed|corrupt|mismatch|exceeded|too many|unsupported|incompatible|exhausted|deadlock|revoked|disk (is )?full|syntax error|x509|NXDOMAIN"
    )
}

fn vague() -> &'static regex::Regex {
    pattern!(
        r"(?i-u)\b(errors?|err|fail(s|ed|ure)?|cannot|can't|could ?n['o]?t|unable|must|bad|lost|abort(ed|ing)?)\b|exception"
    )
}

/// Whether it belongs to a stack trace.
pub fn is_frame(line: &str) -> bool {
    pattern!(
        r#"(?-u)^\s+(at |File "|from [!-~]+:\d|\.\.\. \d+ (more|common)|raise |throw |\d+: |/[!-~]+:\d+)|^goroutine \d+ \[|^created by |^[\w./()*-]+\((0x|\{|\.\.\.|\)$)|^Traceback \(most|^stack backtrace:|^note: run with|^Node\.js v|^During handling of the above|^The above exception was"#
    )
    .is_match(line)
}

/// A JSON line's level, and for a long one its message and error in place of the whole.
fn unwrap(line: &str) -> (Cow<'_, str>, Option<i32>) {
    let Some(Value::Object(fields)) = line.starts_with('{').then(|| serde_json::from_str(line).ok()).flatten() else {
        return (Cow::Borrowed(line), None);
    };
    let level = ["level", "severity", "lvl", "log.level", "levelname"].iter().find_map(|key| fields.get(*key));
    let level = level.map(|level| match (level.as_str().map(str::to_ascii_lowercase).as_deref(), level.as_u64()) {
        (Some("fatal" | "panic" | "critical" | "crit" | "emergency"), _) | (_, Some(60..)) => 90,
        (Some("error" | "err" | "severe"), _) | (_, Some(50..)) => 50,
        (Some("warn" | "warning"), _) | (_, Some(40..)) => 15,
        _ => 0,
    });
    let said = ["msg", "message", "error", "err", "exception", "reason"].iter().filter_map(|key| {
        let value = fields.get(*key)?;
        value.as_str().or_else(|| value.get("message")?.as_str())
    });
    let said = said.collect::<Vec<_>>().join(": ");
    (if line.len() > LONG && !said.is_empty() { Cow::Owned(said) } else { Cow::Borrowed(line) }, level)
}

fn score(line: &str, level: Option<i32>) -> i32 {
    let head = &line[..line.floor_char_boundary(60)];
    let stated = || {
        let word = pattern!(r"(?-u)\b(ERROR|SEVERE|WARN|WARNING|INFO|DEBUG|TRACE|NOTICE)\b|(?i:(?:level=|\[)(error|warn|info|debug|notice))|^([EWI])\d{4} ")
            .captures(head)?;
        // In "FATAL no such level DEBUG", the first word is the level.
        if fatal().is_match(&head[..word.get(0)?.start()]) {
            return None;
        }
        Some(match word.iter().skip(1).flatten().next()?.as_str().as_bytes().first()?.to_ascii_uppercase() {
            b'E' | b'S' => 50,
            b'W' => 15,
            _ => 0,
        })
    };
    let level = level.or_else(stated).filter(|_| line.len() <= 10 * LONG || line.starts_with('{'));
    let specific = concrete().is_match(line);
    let base = match level {
        Some(quiet @ ..=15) => return quiet + if specific { 10 } else { 0 },
        _ if fatal().is_match(line) => 90,
        Some(level) => level,
        None if vague().is_match(line) => 40,
        None if specific => 35,
        None => 0,
    };
    let aftermath = pattern!(
        r"(?i-u)context cancel+ed|closed network connection|shut(ting)? ?down|\b(closing|stopping|draining|flushing|exiting|terminating)\b|exit(ed with)? (status|code)|^npm (ERR!|error)|^make: \*\*\*|\b(0|no) (errors|failures)"
    );
    // "The migration has failed, exiting" gives a reason before its farewell.
    let is_aftermath = aftermath.find(line).is_some_and(|found| {
        let before = line[..found.start()].trim_end();
        let is_farewell = pattern!(r"(?i-u)^(exiting|shutting|terminating|stopping)").is_match(found.as_str());
        !(is_farewell && before.ends_with([',', ';', '.', '-']) && word_count(before) >= 4)
    });
    match (is_aftermath && !specific, base) {
        (true, 0) => -10,
        (true, _) => base / 3,
        (false, _) => base + if specific { 12 } else { 0 } + if line.starts_with("Caused by") { 15 } else { 0 },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(line: &str) -> String {
        (0..400).map(|number| format!("{line} {number}\n")).collect()
    }

    #[test]
    fn picks_the_line_that_explains() {
        for (case, log, want) in [
            ("go", "up\npanic: assignment to entry in nil map\n\ngoroutine 1 [running]:\nmain.fail(0x1)\n\t/app/error.go:9 +0x1d\nexit status 2".into(), "nil map"),
            ("java", format!("Exception in thread \"main\" a.BeanException: context failed\n\tat a.B.c(B.java:1)\nCaused by: a.Wrapper: no\nCaused by: java.net.ConnectException: Connection refused\n{}", noise("\tat a.Error.d(E.java:1)")), "ConnectException"),
            ("python", "ERROR cache miss\nTraceback (most recent call last):\n  File \"a.py\", line 1\n    raise ValueError(x)\nKeyError: 'REGION'".into(), "KeyError"),
            ("node", "  throw err;\n  ^\n\nError: Cannot find module 'pg'\n    at load (node:1)\n\nNode.js v20.1.0\nnpm ERR! code 1".into(), "'pg'"),
            ("rust", "thread 'main' panicked at src/main.rs:2:5:\nport is zero\nnote: run with `RUST_BACKTRACE=1`".into(), "port is zero"),
            ("shutdown", format!("ERROR schema is too old\nshutting down\n{}", noise("ERROR worker failed to stop")), "schema"),
            ("worn error", format!("{}ERROR disk gave up\n{}", noise("ERROR metrics push refused"), noise("INFO bye")), "disk"),
            ("json", format!("{{\"level\":\"fatal\",\"msg\":\"no licence\"}}\n{}", noise(r#"{"level":"info","msg":"error budget"}"#)), "no licence"),
            ("long json", format!(r#"{{"level":50,"pad":"{}","msg":"boot","err":{{"message":"bad key"}}}}"#, "x".repeat(900)), "boot: bad key"),
            ("binary", "\u{fffd}\0\u{1}\nopen /etc/key: permission denied\n\u{fffd}\u{fffd}".into(), "/etc/key"),
            ("huge", format!("{0} FATAL quota gone {0}", "é".repeat(50_000)), "quota gone"),
            ("fatal farewell", "ERROR table is locked\nFATAL shutdown complete".into(), "locked"),
            ("reason and farewell", format!("ERROR ledger migration failed, shutting down\n{}", noise("ERROR worker failed")), "ledger"),
            ("level in the text", "ERROR cache miss\nFATAL no level called DEBUG\nbye".into(), "no level"),
            ("colon", "Error in the settings:\n  pool is 0\nbye".into(), "pool is 0"),
            ("generic last words", "REGION is not set\nerror: exiting".into(), "REGION"),
        ] {
            let log: String = log;
            let picked = pick(&log);
            let shown: String = focus(&picked.lines[0]).chars().take(LONG).collect();
            assert!(picked.explains && shown.contains(want), "{case}: {shown}");
        }
    }

    #[test]
    fn a_curt_failure_comes_with_the_line_before_it() {
        let log = format!("booting\nschema is 3, need 4\nFATAL startup aborted\n{}", noise("released handle"));
        assert_eq!(pick(&log).lines, ["FATAL startup aborted", "schema is 3, need 4"]);
    }

    #[test]
    fn does_not_pretend_that_a_calm_log_explains_anything() {
        assert_eq!(pick(""), Telling::default());
        assert_eq!(pick(&format!("the id is too short\n{}", noise("released handle"))).lines[0], "the id is too short");
        let picked = pick("INFO 0 errors so far\nlistening\nbatch 7 stored\n");
        assert_eq!((picked.explains, &*picked.lines[0]), (false, "batch 7 stored"));
    }
}
