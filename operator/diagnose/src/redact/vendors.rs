//! Keys that name their issuer in a prefix, and JSON Web Tokens.

use super::{
    Span,
    scan::{byte_at, byte_before, forward, is_name, near},
};

/// Each prefix, with the fewest characters that follow it.
#[rustfmt::skip]
const PREFIXES: &[(&str, usize)] = &[
    ("AKIA", 16), ("ASIA", 16), ("ABIA", 16), ("ACCA", 16), ("LTAI", 12), ("AIza", 30), ("ya29.", 20),
    ("GOCSPX-", 20), ("ghp_", 20), ("gho_", 20), ("ghu_", 20), ("ghs_", 20), ("ghr_", 20), ("github_pat_", 20),
    ("glpat-", 16), ("glrt-", 16), ("gldt-", 16), ("glsa_", 20), ("glc_", 20), ("xoxb-", 16), ("xoxp-", 16),
    ("xoxa-", 16), ("xoxs-", 16), ("xoxr-", 16), ("xapp-", 16), ("sk_live_", 10), ("sk_test_", 10), ("rk_live_", 10),
    ("rk_test_", 10), ("whsec_", 16), ("sk-", 20), ("SG.", 30), ("npm_", 30), ("pypi-AgE", 20), ("hf_", 30),
    ("hvs.", 20), ("hvb.", 20), ("dop_v1_", 30), ("doo_v1_", 30), ("dckr_pat_", 16), ("shpat_", 30), ("shpss_", 30),
    ("sq0atp-", 20), ("sq0csp-", 20), ("dapi", 32), ("NRAK-", 20), ("tskey-", 16), ("lin_api_", 20), ("key-", 32),
    ("AGE-SECRET-KEY-", 30), ("sha256~", 30), ("eyJ", 16), ("countersign-token-", 32),
];

/// The first such key in a word. It may reach past the word's end, over dots.
pub fn key(text: &[u8], word: Span) -> Option<Span> {
    if word.len() < 12 && !matches!(byte_at(text, word.end), b'.' | b'~') {
        return None;
    }
    let encoded_before = |start: usize| start >= 3 && text[start - 3] == b'%';
    let opens = |start: &usize| {
        *start == word.start || matches!(byte_before(text, *start), b'/' | b'_' | b'+') || encoded_before(*start)
    };
    word.clone().filter(opens).find_map(|start| {
        let known = |(prefix, _): &&(&str, usize)| {
            prefix.as_bytes()[0] == text[start] && text[start..].starts_with(prefix.as_bytes())
        };
        let (prefix, least) = PREFIXES.iter().find(known)?;
        let body = start + prefix.len();
        let dotted = prefix.ends_with('.') || *prefix == "eyJ";
        let in_key = |byte| is_name(byte) && (dotted || byte != b'.');
        let sample = &text[body..forward(near(text, body), body, in_key)];
        if sample.len() < *least || is_lowercase_name(prefix, sample) {
            return None;
        }
        let end = forward(text, body, in_key);
        Some(start..end - usize::from(byte_before(text, end) == b'.'))
    })
}

/// A pod may be called `sk-worker-7d9f8b6c5d-x2x9z`, and a variable `npm_config_registry`.
fn is_lowercase_name(prefix: &str, body: &[u8]) -> bool {
    let longest = body.split(|byte| matches!(byte, b'-' | b'_')).map(<[u8]>::len).max().unwrap_or(0);
    let could_be_a_word = matches!(prefix, "sk-" | "key-" | "npm_" | "hf_" | "dapi" | "xapp-");
    could_be_a_word && longest < 20 && !body.iter().any(u8::is_ascii_uppercase)
}
