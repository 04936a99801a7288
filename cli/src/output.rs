//! The output formats, and the one way to standard output.

use std::{
    ffi::OsString,
    io::{ErrorKind, Write},
};

use countersign_crds::{envelope::Envelope, text};
use serde::Serialize;

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Yaml,
    Envelope,
}

impl Format {
    /// Whether a command line that could not be parsed asks for an envelope.
    pub fn envelope_is_among(arguments: &[OsString]) -> bool {
        let words: Vec<_> = arguments.iter().map(|it| it.to_string_lossy()).take_while(|it| it != "--").collect();
        let is_short = |word: &str| {
            let switches = word.strip_prefix('-').and_then(|letters| letters.strip_suffix('o'));
            switches.is_some_and(|letters| letters.chars().all(|letter| "Afprwy".contains(letter)))
        };
        let joined = |word: &str| {
            let flag = word.strip_suffix("envelope");
            flag.is_some_and(|flag| flag == "--output=" || is_short(flag.trim_end_matches('=')))
        };
        words.iter().any(|word| joined(word))
            || words.windows(2).any(|pair| (is_short(&pair[0]) || pair[0] == "--output") && pair[1] == "envelope")
    }

    /// Prints a resource as YAML if that was asked for, else as JSON.
    pub fn data(self, value: &impl Serialize) -> Result<()> {
        if self == Self::Yaml {
            let yaml = serde_saphyr::to_string(value).map_err(Error::infra)?;
            print(&yaml.lines().map(|line| format!("{}\n", text::escape(line))).collect::<String>());
        } else {
            print(&format!("{}\n", safe_json(&serde_json::to_string_pretty(value)?)));
        }
        Ok(())
    }
}

/// Writes text that is already escaped. Colours are dropped unless this is a terminal that wants them.
pub fn print(text: &str) {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Ok(()) => {}
        // The reader, such as `head`, has all that it wants.
        Err(why) if why.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        Err(why) => {
            crate::terminal::error(&Error::infra(format!("cannot write the output: {why}")));
            std::process::exit(1)
        }
    }
}

pub fn envelope(envelope: &Envelope) {
    print(&format!("{}\n", safe_json(&serde_json::json!(envelope).to_string())));
}

/// The same JSON value, with the characters that a terminal would obey or hide written as `\uXXXX`.
pub fn safe_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for letter in json.chars() {
        if letter < '\u{7f}' || text::escape(letter.encode_utf8(&mut [0; 4])).len() == letter.len_utf8() {
            safe.push(letter);
        } else {
            safe.extend(letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_every_spelling_of_the_envelope_flag() {
        let asks = |line: &str| Format::envelope_is_among(&line.split(' ').map(OsString::from).collect::<Vec<_>>());
        for line in ["x -o envelope", "-oenvelope x", "-o=envelope", "--output=envelope", "--output envelope -z"] {
            assert!(asks(line), "{line}");
        }
        for line in ["logs envelope", "-o json", "exec -- tool -o envelope"] {
            assert!(!asks(line), "{line}");
        }
    }

    #[test]
    fn json_keeps_its_value_and_loses_its_invisible_characters() {
        let value = serde_json::json!("é\u{202e}\u{9b}\u{7f}\u{e0041}");
        let safe = safe_json(&value.to_string());
        assert_eq!(safe, r#""é\u202e\u009b\u007f\udb40\udc41""#);
        assert_eq!(serde_json::from_str::<serde_json::Value>(&safe).unwrap(), value);
    }
}
