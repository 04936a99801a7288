//! What the name of a key, flag or variable says about its value.

use super::scan::{ends_with, is_among};

/// How surely a name announces a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrecy {
    /// Ends in a word for a password, which may itself be any word.
    Password,
    /// Ends in a word such as token or secret, which errors also mention in passing.
    Credential,
    /// Only suggests one, so it counts in an assignment but not in a sentence.
    Hint,
    /// The value is a list of cookies.
    Cookie,
}

/// The annotation in which kubectl keeps a whole manifest, also that of a Secret.
pub const LAST_APPLIED: &str = "last-applied-configuration";

/// Last words that make a name one about a secret, as in `secretName` or `TOKEN_TTL`.
const ABOUT: &str = "name names namespace file filename path dir directory folder location ref id ids arn url uri \
    endpoint host port addr address server service provider manager store backend driver type kind mode method \
    format algorithm alg encoding encryption version ttl timeout expiry expiration expires expired lifetime age \
    seconds minutes hours days ms duration interval period at time count length len size limit max min policy \
    enabled disabled required issuer audience header field prefix user username role error err exception status \
    source env stdin cache config kubeconfig class selector volume mount usage scope scopes domain sha256 checksum \
    io go py js rs java rb";
/// Words before `key` that make it an index and not a credential.
const LOOKUP: &str = "partition routing cache topology primary foreign sort range hash shard row public pub label \
    annotation taint object map index group message idempotency lock config missing unknown duplicate invalid tag \
    selector queue s3 field match";
const IDENTIFIERS: &str = "id ids uid uuid guid hash digest checksum commit revision rev ref version tag etag image \
    container sandbox trace span traceid spanid traceparent request requestid fingerprint serial build release pod \
    node name sha sha1 sha256 sha384 sha512 md5 head parent volume layer snapshot block tx txn";
/// Words that make a function or a list one that names secrets or complains of them, as in `getSecret("db")`.
const REFERRING: &str = "get getenv env read load fetch find lookup list watch sync mount pull delete remove has \
    prompt ask enter input missing invalid unexpected unknown unrecognized expected expired bad no";

/// The words of a name, last first: `DB_PASSWORD2` and `dbPassword` both give `password`, then `db`.
fn words(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    let parts = name.rsplit(|byte| !byte.is_ascii_alphanumeric());
    parts.flat_map(|part| part.chunk_by(|left, right| left.is_ascii_uppercase() || !right.is_ascii_uppercase()).rev())
}

fn stem(word: &[u8]) -> Option<Secrecy> {
    let word = &word[..word.iter().rposition(|byte| !byte.is_ascii_digit())? + 1];
    let ends = |suffixes: &[&str]| suffixes.iter().any(|suffix| ends_with(word, suffix));
    // Most words end in a letter that no stem ends in, and leave at once.
    match word.last()?.to_ascii_lowercase() {
        b'd' if ends(&["password", "passwd", "pwd", "pswd"]) => Some(Secrecy::Password),
        b'd' if ends(&["sessionid", "sessid"]) => Some(Secrecy::Credential),
        b'e' if ends(&["passphrase", "passcode"]) => Some(Secrecy::Password),
        b'e' if ends(&["cookie"]) => Some(Secrecy::Cookie),
        b'e' if ends(&["signature"]) => Some(Secrecy::Hint),
        b's' if ends(&["passwords"]) => Some(Secrecy::Password),
        b's' if ends(&["cookies"]) => Some(Secrecy::Cookie),
        b's' if is_among(word, "pass dbpass pgpass requirepass storepass keypass") => Some(Secrecy::Password),
        b's' if ends(&["credentials", "creds"]) => Some(Secrecy::Credential),
        b'w' if is_among(word, "pw rootpw bindpw") => Some(Secrecy::Password),
        b'n' if ends(&["token", "authorization"]) => Some(Secrecy::Credential),
        b't' if ends(&["secret", "jwt"]) => Some(Secrecy::Credential),
        b'l' if ends(&["credential"]) => Some(Secrecy::Credential),
        b'y' if ends(&["apikey", "accesskey", "secretkey", "privatekey", "authkey", "appkey", "masterkey"]) => {
            Some(Secrecy::Credential)
        }
        b'c' | b'g' | b'h' | b'k' | b'n' | b'p' | b'r' | b't' | b'v'
            if word.len() <= 10
                && is_among(word, "auth masterauth sig salt pepper psk otp totp pin cvv cvc bearer") =>
        {
            Some(Secrecy::Hint)
        }
        _ => None,
    }
}

/// Whether the value under this name is a secret.
pub fn secrecy(name: &[u8]) -> Option<Secrecy> {
    let mut words = words(name);
    let last = words.next()?;
    if let Some(secrecy) = stem(last) {
        return Some(secrecy);
    }
    let before = words.next()?;
    if last.eq_ignore_ascii_case(b"key") {
        return if is_among(before, "api access secret private signing encryption master license account") {
            Some(Secrecy::Credential)
        } else {
            (!is_among(before, LOOKUP)).then_some(Secrecy::Hint)
        };
    }
    if (last.eq_ignore_ascii_case(b"id") && before.eq_ignore_ascii_case(b"session"))
        || (last.eq_ignore_ascii_case(b"data") && before.eq_ignore_ascii_case(b"key"))
    {
        return Some(Secrecy::Hint);
    }
    let strong = |word| matches!(stem(word), Some(Secrecy::Password | Secrecy::Credential));
    let hinted = strong(before) || words.any(strong) || ends_with(&name[..name.len() - last.len()], "api_key_");
    (hinted && !is_among(last, ABOUT)).then_some(Secrecy::Hint)
}

/// Whether a name speaks of looking a secret up, or of a fault in one.
pub fn only_refers(name: &[u8]) -> bool {
    words(name).any(|word| is_among(word, REFERRING))
}

/// Whether a function of this name is handed a secret.
pub fn takes_secret(function: &[u8]) -> bool {
    let logs_in = words(function).next().is_some_and(|last| is_among(last, "auth authenticate login"));
    (logs_in || lists_secrets(function)) && !only_refers(function)
}

/// Whether the items of a list under this name are secrets. A plural alone is too weak for more: `max_tokens=4096`.
pub fn lists_secrets(name: &[u8]) -> bool {
    let is_sure = |name| secrecy(name).is_some_and(|secrecy| secrecy != Secrecy::Hint);
    let singular = ["s", "list"].into_iter().find(|ending| ends_with(name, ending)).map(|ending| {
        let stem = &name[..name.len() - ending.len()];
        stem.strip_suffix(b"_").or(stem.strip_suffix(b"-")).unwrap_or(stem)
    });
    is_sure(name) || (singular.is_some_and(is_sure) && !only_refers(name))
}

/// Whether the value under this name is expected to look random, as a digest or a trace ID does.
pub fn is_identifier(name: &[u8]) -> bool {
    words(name).next().is_some_and(|last| is_among(last, IDENTIFIERS)) || words(name).any(|word| word == b"checksum")
}
