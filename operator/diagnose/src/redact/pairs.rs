//! Values that their key gives away: in environments, JSON, YAML, XML, logfmt, headers, queries and connection strings.

use super::{
    Span,
    names::{self, Secrecy},
    random,
    scan::{backward, byte_at, byte_before, ends_with, forward, is_among, is_blank, is_name, is_quote, line_end, near},
    values,
};

const SCHEMES: &str = "bearer basic token negotiate ntlm apikey bot";
/// How an error goes on after `cannot read password:`.
const COMPLAINTS: &str = "a an the is was must cannot can could couldn't unable failed failure error invalid not no \
    missing required empty expired unexpected unauthorized forbidden denied permission access connection context \
    timed timeout dial open read rpc eof get post secret secrets incorrect wrong too bad unknown authentication \
    server parameter unbound variable environment undefined unset value key field option flag or and requires";

/// The key before a separator.
pub struct Key {
    pub name: Span,
    quoted: bool,
}

impl Key {
    pub fn before(text: &[u8], separator: usize) -> Option<Self> {
        let closing = backward(text, separator, is_blank);
        let end = backward(text, closing, |byte| is_quote(byte) || matches!(byte, b'\\' | b']'));
        let start = backward(text, end, is_name);
        (start < end).then(|| Self { name: start..end, quoted: text[end..closing].iter().any(|byte| is_quote(*byte)) })
    }

    /// Where the key starts, counting a prefix such as `example.com/`.
    fn start(&self, text: &[u8]) -> usize {
        backward(text, self.name.start, |byte| is_name(byte) || byte == b'/')
    }

    /// Its column, if only indentation comes before it, as in YAML.
    pub fn indent(&self, text: &[u8]) -> Option<usize> {
        let start = self.start(text);
        let line = backward(text, start, |byte| is_blank(byte) || byte == b'-');
        (byte_before(text, line) == b'\n').then_some(start - line)
    }

    fn secrecy(&self, text: &[u8]) -> Option<Secrecy> {
        let name = &text[self.name.clone()];
        if name.eq_ignore_ascii_case(b"value") {
            return (self.named_by_neighbour(text) || self.named_afterwards(text)).then_some(Secrecy::Password);
        }
        if matches!(byte_before(text, self.name.start), b'?' | b'&') && is_among(name, "key code session sid") {
            return Some(Secrecy::Hint);
        }
        names::secrecy(name)
    }

    /// For `{"value": …, "name": "DB_PASSWORD"}`.
    fn named_afterwards(&self, text: &[u8]) -> bool {
        let (text, is_padding) = (near(text, self.name.end), |byte| is_quote(byte) || is_blank(byte) || byte == b'\\');
        let word_after = |at| {
            let start = forward(text, at, |byte| is_padding(byte) || matches!(byte, b',' | b':'));
            start..forward(text, start, is_name)
        };
        let first_in_object = byte_before(text, backward(text, self.name.start, is_padding)) == b'{';
        let value = forward(text, self.name.end, |byte| byte != b':') + 1;
        let value = values::quoted(text, forward(text, value.min(text.len()), is_blank)).filter(|_| first_in_object);
        value.map(|value| word_after(value.end)).is_some_and(|field| {
            is_among(&text[field.clone()], "name key") && names::secrecy(&text[word_after(field.end)]).is_some()
        })
    }

    /// For `name: DB_PASSWORD, value: …`, as a pod's environment has it, and for `password: {value: …}`.
    fn named_by_neighbour(&self, text: &[u8]) -> bool {
        let word_before = |at| {
            let end = backward(text, at, |byte| !byte.is_ascii_alphanumeric());
            backward(text, end, is_name)..end
        };
        let name = word_before(self.name.start);
        let between = &text[name.end..self.name.start];
        let named = between.contains(&b'{') || is_among(&text[word_before(name.start)], "name key");
        named && !between.contains(&b'}') && names::secrecy(&text[name]).is_some()
    }
}

/// Whether the word at `start` is the value of a key such as `trace_id` or `sha256`.
pub fn is_identified(text: &[u8], start: usize) -> bool {
    let after = backward(text, start, |byte| is_blank(byte) || is_quote(byte) || byte == b'\\');
    matches!(byte_before(text, after), b'=' | b':')
        && Key::before(text, after - 1).is_some_and(|key| names::is_identifier(&text[key.name]))
}

/// The secret after this separator, if there is one.
pub fn value(text: &[u8], separator: Span) -> Option<Span> {
    let key = Key::before(text, separator.start)?;
    let sign = text[separator.start];
    if sign == b'>' {
        let element = byte_before(text, key.name.start) == b'<' && key.secrecy(text).is_some();
        let end = element.then(|| forward(text, separator.end, |byte| !matches!(byte, b'<' | b'\n')))?;
        // In `AUTH <password> called without…` it only stands for one.
        let words = text[separator.end..end].trim_ascii().split(|byte| *byte == b' ').count();
        let in_sentence = byte_at(text, separator.end) == b' ' && words > 1 && !text[end..].starts_with(b"</");
        return (!in_sentence).then_some(separator.end..end);
    }
    let (after, assigned) = match (sign, byte_at(text, separator.end)) {
        (b':', b':') => return None,
        (b':', b'=') | (b'=', b'>') => (separator.end + 1, true),
        (b'=', b'=') if is_blank(byte_at(text, separator.end + 1)) => (separator.end + 1, true),
        _ => (separator.end, sign != b':'),
    };
    let start = forward(near(text, after), after, is_blank);
    if ends_with(&text[key.name.clone()], names::LAST_APPLIED) {
        return manifest(text, &key, start);
    }
    let Some(secrecy) = key.secrecy(text) else {
        let pair = assigned || key.quoted || (start > after && key.indent(text).is_some());
        return hex_key(text, start).filter(|_| pair && !names::is_identifier(&text[key.name]));
    };
    // A Python string prefix.
    let prefixed = matches!(byte_at(text, start), b'b' | b'u') && is_quote(byte_at(text, start + 1));
    let start = start + usize::from(prefixed);
    let found = if let Some(inside) = values::quoted(text, start) {
        without_scheme(text, inside.start)..inside.end
    } else if byte_at(text, start) == b'[' && !text[start..].starts_with(super::MARK.as_bytes()) {
        list(text, start)
    } else if assigned {
        assignment(text, &key, secrecy, after, start)?
    } else {
        after_colon(text, &key, secrecy, after, start)?
    };
    (found.start < found.end && !values::is_placeholder(&text[found.clone()])).then_some(found)
}

/// The secret in `("password", "…")`, as Python prints headers and Java sets properties.
pub fn in_tuple(text: &[u8], comma: usize) -> Option<Span> {
    let key = Key::before(text, comma)?;
    let opens = text[..key.name.start].strip_suffix(&text[key.name.end..comma])?.ends_with(b"(");
    names::secrecy(&text[key.name]).filter(|secrecy| opens && *secrecy != Secrecy::Hint)?;
    let inside = values::quoted(text, forward(near(text, comma), comma + 1, is_blank))?;
    let found = without_scheme(text, inside.start)..inside.end;
    (found.start < found.end && !values::is_placeholder(&text[found.clone()])).then_some(found)
}

/// A manifest as a string, as a YAML block, or bare, as Go prints a map.
fn manifest(text: &[u8], key: &Key, start: usize) -> Option<Span> {
    match byte_at(text, start) {
        b'|' => values::block(text, start, key.indent(text).unwrap_or(0)),
        // Its strings may hold any bracket, and it ends in a line break.
        b'{' => Some(start..line_end(text, start)),
        _ => values::quoted(text, start),
    }
}

/// A long hexadecimal value, which under an unknown name may well be a key.
pub fn hex_key(text: &[u8], start: usize) -> Option<Span> {
    let text = near(text, start);
    let start = forward(text, start, |byte| is_quote(byte) || byte == b'\\');
    let end = forward(text, start, |byte| byte.is_ascii_hexdigit());
    (!is_name(byte_at(text, end)) && random::is_hex_key(&text[start..end])).then_some(start..end)
}

/// Past a leading `Bearer ` or `Basic `, which is worth keeping.
pub fn without_scheme(text: &[u8], start: usize) -> usize {
    let end = forward(near(text, start), start, |byte| byte.is_ascii_alphabetic());
    if byte_at(text, end) == b' ' && is_among(&text[start..end], SCHEMES) {
        forward(text, end, is_blank)
    } else {
        start
    }
}

fn list(text: &[u8], opening: usize) -> Span {
    let start = without_scheme(text, opening + 1);
    let mut at = start;
    while !matches!(byte_at(text, at), b']' | b'\n') {
        at = match values::quoted(text, at) {
            Some(inside) => forward(text, inside.end, |byte| byte == b'\\'),
            None if text[at..].starts_with(super::MARK.as_bytes()) => at + super::MARK.len() - 1,
            None => at,
        };
        at += usize::from(byte_at(text, at) != b'\n');
    }
    // More of the word follows, so the bracket was only the first character of a password.
    if byte_at(text, at + 1).is_ascii_alphanumeric() && byte_at(text, at) == b']' {
        return opening..values::bare(text, at + 1).end;
    }
    start..at
}

fn assignment(text: &[u8], key: &Key, secrecy: Secrecy, after: usize, start: usize) -> Option<Span> {
    let spaced = is_blank(byte_at(text, key.name.end));
    let empty = start > after && !spaced && (values::starts_pair(text, start) || byte_at(text, start) == b'-');
    let directory = byte_at(text, start) == b'/' && is_among(&text[key.name.clone()], "pwd oldpwd");
    let key_file = byte_at(text, start) == b'/' && secrecy == Secrecy::Hint && is_file(text, start);
    if empty || directory || key_file {
        return None;
    }
    if secrecy == Secrecy::Cookie {
        return Some(values::cookies(text, start));
    }
    let start = without_scheme(text, start);
    let word = values::bare(text, start);
    // Connection strings allow spaces in a value, and braces around it.
    let braced = byte_at(text, start) == b'{';
    if braced || byte_before(text, key.name.start) == b';' {
        let stops: &[u8] = if braced { b"}\n" } else { b";=\n" };
        let end = forward(near(text, start), start, |byte| !stops.contains(&byte));
        if byte_at(text, end) == stops[0] {
            return Some(start..word.end.max(end + usize::from(braced)));
        }
    }
    Some(word)
}

fn is_file(text: &[u8], start: usize) -> bool {
    let path = &text[values::bare(near(text, start), start)];
    [".key", ".pem", ".crt", ".json"].iter().any(|extension| ends_with(path, extension))
}

/// A colon also joins the clauses of an error, an image to its tag and a host to its port.
fn after_colon(text: &[u8], key: &Key, secrecy: Secrecy, after: usize, start: usize) -> Option<Span> {
    let indent = key.indent(text);
    let first = values::bare(near(text, start), start);
    let word = &text[first.clone()];
    if matches!(word, b"|" | b"|-" | b"|+" | b">" | b">-" | b">+") {
        return values::block(text, start, indent.unwrap_or(0));
    }
    if word.is_empty() {
        let next = forward(near(text, start), start, |byte| byte.is_ascii_whitespace());
        let continued = !values::starts_pair(text, next) && byte_at(text, next) != b'-';
        let deeper = indent.is_some_and(|indent| next - backward(text, next, is_blank) > indent);
        return (continued && (deeper || key.quoted)).then(|| values::any(text, next));
    }
    if word.starts_with(b"{") || byte_at(text, key.start(text)) == b'/' {
        return None;
    }
    let credential = without_scheme(text, start);
    if credential > start && !is_complaint(text, credential) {
        return Some(values::bare(text, credential));
    }
    if secrecy == Secrecy::Cookie && word.contains(&b'=') {
        return Some(values::cookies(text, start));
    }
    let goes_on = is_blank(byte_at(text, first.end)) || word.ends_with(b":");
    let plain = word.iter().skip(1).all(|byte| byte.is_ascii_lowercase() || matches!(byte, b':' | b'\''));
    let keep = if start == after && !key.quoted {
        let number = word.strip_prefix(b"v").unwrap_or(word).first().is_some_and(u8::is_ascii_digit);
        let tag_or_port =
            word == b"latest" || (number && (word.len() <= 6 || word.contains(&b'.') || word.contains(&b'/')));
        let inside_name = matches!(byte_before(text, key.name.start), b'/' | b':');
        match secrecy {
            Secrecy::Password => inside_name && tag_or_port,
            _ => inside_name || tag_or_port || (secrecy == Secrecy::Hint && plain),
        }
    } else if is_complaint(text, start) && (goes_on || secrecy != Secrecy::Password || indent.is_none()) {
        true
    } else if indent.is_some() && !key.quoted {
        return Some(values::phrase(text, start));
    } else {
        let sentence = plain && goes_on && !values::starts_pair(text, first.end + 1);
        match secrecy {
            Secrecy::Password => sentence && key.quoted,
            Secrecy::Credential | Secrecy::Cookie => {
                (sentence && (key.quoted || tells_of_failure(text, key.name.start))) || (goes_on && word.len() <= 3)
            }
            Secrecy::Hint => !key.quoted || goes_on,
        }
    };
    (!keep).then(|| values::bare(text, start))
}

/// Whether the word at `start` goes on with an error message.
pub fn is_complaint(text: &[u8], start: usize) -> bool {
    let word = &text[values::bare(near(text, start), start)];
    let word = word.strip_suffix(b":").or(word.strip_suffix(b".")).unwrap_or(word);
    // `secret` is a favourite password, and a complaint only in `secret "db" not found`.
    is_among(word, COMPLAINTS) && (word != b"secret" || text[start + word.len()..].starts_with(b" \""))
}

/// Whether the line so far reads like an error message.
fn tells_of_failure(text: &[u8], end: usize) -> bool {
    let mut words = text[backward(text, end, |byte| byte != b'\n')..end].split(|byte| !byte.is_ascii_alphabetic());
    words.any(|word| is_among(word, "failed failure error err unable cannot could couldn denied"))
}
