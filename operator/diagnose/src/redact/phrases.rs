//! Secrets that follow a word with no separator: flags, authorization schemes, SQL and plain sentences.

use super::{
    Span,
    names::{self, Secrecy},
    pairs, random, redis,
    scan::{byte_at, byte_before, ends_with, forward, is_among, is_blank, is_quote, near, starts_with},
    values,
};

/// A program that takes a password after a one-letter flag.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Program {
    /// `-pSECRET`; after `-p` and a space comes the database.
    Mysql,
    /// `-p SECRET`.
    Login,
    /// `-a SECRET`.
    Redis,
}

impl Program {
    pub fn named(word: &[u8]) -> Option<Self> {
        match word {
            b"mysql" | b"mysqldump" | b"mysqladmin" | b"mariadb" | b"mariadb-dump" => Some(Self::Mysql),
            b"sshpass" | b"login" | b"mongo" | b"mongosh" | b"mongodump" | b"cqlsh" | b"sqlcmd" => Some(Self::Login),
            b"redis-cli" | b"valkey-cli" => Some(Self::Redis),
            _ => None,
        }
    }
}

/// Whether the argument after this flag is a secret.
pub fn takes_secret(program: Option<Program>, flag: &[u8], argument: &[u8]) -> bool {
    if !flag.starts_with(b"-") || flag.contains(&b'=') || argument.starts_with(b"--") {
        return false;
    }
    let short_flag = argument.len() == 2 && argument.starts_with(b"-");
    let secret = match flag {
        b"-p" | b"-P" => program == Some(Program::Login),
        b"-a" => program == Some(Program::Redis),
        b"-u" | b"--user" | b"--proxy-user" => {
            argument.contains(&b':') && !argument.iter().all(|byte| byte.is_ascii_digit() || *byte == b':')
        }
        _ => match names::secrecy(flag) {
            Some(Secrecy::Hint) => !argument.starts_with(b"/"),
            Some(_) => true,
            None => random::is_hex_key(argument) && !names::is_identifier(flag),
        },
    };
    secret && !short_flag && !values::is_placeholder(argument)
}

/// Whether this is `-pSECRET`.
pub fn has_attached_secret(program: Option<Program>, argument: &[u8]) -> bool {
    matches!(program, Some(Program::Mysql | Program::Login)) && argument.len() > 2 && argument.starts_with(b"-p")
}

/// What the line has said so far.
#[derive(Default)]
pub struct Phrases {
    program: Option<Program>,
    hidden_until: usize,
}

impl Phrases {
    pub fn passed(&mut self, byte: u8) {
        if matches!(byte, b'\n' | b'|' | b';' | b'&') {
            self.program = None;
        }
    }

    /// The secret that this word announces.
    pub fn after(&mut self, text: &[u8], word: Span) -> Option<Span> {
        if word.start < self.hidden_until {
            return None;
        }
        let name = &text[word.clone()];
        self.program = Program::named(name.rsplit(|byte| *byte == b'/').next()?).or(self.program);
        let found = if name.starts_with(b"-") {
            self.flag(text, word)
        } else {
            redis::password(text, word.clone(), self.program == Some(Program::Redis)).or_else(|| sentence(text, word))
        }?;
        self.hidden_until = found.end;
        Some(found)
    }

    fn flag(&self, text: &[u8], word: Span) -> Option<Span> {
        if text[word.clone()].starts_with(b"-p") {
            let attached = values::any(near(text, word.start), word.start + 2);
            let closes_string = is_quote(byte_before(text, word.start)) && word.len() == 2;
            if !closes_string && has_attached_secret(self.program, &text[word.start..attached.end]) {
                return Some(attached);
            }
        }
        let window = near(text, word.end);
        let flag = word.start..forward(window, word.end, super::scan::is_name);
        let start = next_argument(window, &flag)?;
        let argument = values::any(window, start);
        (takes_secret(self.program, &text[flag], &text[argument]) && !pairs::is_complaint(text, start))
            .then(|| values::any(text, start))
    }
}

/// Where the next argument starts, on a command line or in a JSON, Go or YAML list.
fn next_argument(text: &[u8], flag: &Span) -> Option<usize> {
    let closed = forward(text, flag.end, |byte| is_quote(byte) || byte == b'\\');
    let listed = closed + usize::from(byte_at(text, closed) == b',');
    let next = forward(text, listed, is_blank);
    if !matches!(byte_at(text, next), b'\n' | b'\r') {
        return (next > closed).then_some(next);
    }
    let next = forward(text, next, |byte| byte.is_ascii_whitespace());
    if text[next..].starts_with(b"- ") {
        return Some(next + 2);
    }
    (listed > closed || byte_before(text, closed) == b'\\').then_some(next)
}

/// `Bearer X`, `PASSWORD 'X'`, `IDENTIFIED BY 'X'`, `the password is X`.
fn sentence(text: &[u8], word: Span) -> Option<Span> {
    if !is_blank(byte_at(text, word.end)) || word.len() < 3 {
        return None;
    }
    let name = &text[word.clone()];
    let is = |known: &str| name.eq_ignore_ascii_case(known.as_bytes());
    let password = is("password")
        || ends_with(name, "_password")
        || is("passphrase")
        || is("passwd")
        || is("requirepass")
        || is("identified");
    let token = is("bearer") || is("token") || is("apikey") || is("api_key") || is("api-key");
    if !(password || token || is("basic") || is("key") || is("secret")) {
        return None;
    }
    let window = near(text, word.end);
    let mut start = forward(window, word.end, is_blank);
    let link = ["is: ", "is ", "was ", "by ", "set to "].into_iter().find(|link| starts_with(&text[start..], link));
    start += link.map_or(0, str::len);
    let value = &text[values::any(window, start)];
    let value = value.strip_suffix(b":").or(value.strip_suffix(b".")).unwrap_or(value);
    let in_quotes = values::quoted(window, start).is_some();
    let has = |class: fn(&u8) -> bool| value.iter().any(class);
    let inner_capital = value.iter().skip(1).any(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    let unlike_a_word = has(u8::is_ascii_digit) || inner_capital;
    let secret = if is("identified") {
        in_quotes && link.is_some()
    } else if is("key") || is("secret") {
        // Kubernetes names Secrets and their keys in this way.
        (link.is_some() && unlike_a_word && value.len() >= 8) || pairs::hex_key(text, start).is_some()
    } else if is("basic") {
        value.len() >= 8 && value.len().is_multiple_of(4) && (inner_capital || value.ends_with(b"="))
    } else if is("bearer") {
        !values::starts_pair(window, start) && (value.len() >= 16 || (unlike_a_word && value.len() >= 6))
            || value.ends_with(b"=")
    } else if values::starts_pair(window, start) && !in_quotes || value.starts_with(b"/") {
        false
    } else if password {
        is("requirepass")
            || (in_quotes && !is_quote(byte_before(text, word.start)))
            || (unlike_a_word && value.len() >= 6)
    } else {
        has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) && value.len() >= 12 && !is_time(value)
    };
    (secret && !values::is_placeholder(value) && !is_among(value, "sha256 md5")).then(|| values::any(text, start))
}

fn is_time(value: &[u8]) -> bool {
    value.starts_with(b"20") && value.get(4) == Some(&b'-')
}
