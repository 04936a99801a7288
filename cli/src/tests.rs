//! Tests of the command line as a whole.

use clap::{CommandFactory, Parser};
use regex::Regex;

use super::*;

/// Parses every `kubectl countersign ...` that stands on its own line or in backticks, and counts them.
pub fn check_examples(text: &str) -> usize {
    let example = Regex::new(r"(?m)(?:^ *|`|<\()kubectl countersign ([^`\n>)#]*)").unwrap();
    let word = Regex::new(r"'[^']*'|\S+").unwrap();
    let check = |found: regex::Captures<'_>| {
        let words = word.find_iter(&found[1]).map(|word| word.as_str().trim_matches('\''));
        if let Err(error) = Cli::try_parse_from(["plugin"].into_iter().chain(words)) {
            assert!(!error.use_stderr(), "{}\n{error}", &found[0]);
        }
    };
    example.captures_iter(text).map(check).count()
}

#[test]
fn every_help_has_examples_that_parse() {
    fn check(command: &clap::Command) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(check_examples(&help) > 0 || command.is_hide_set(), "{} has no example", command.get_name());
        assert!(help.lines().all(|line| line.len() <= 80), "wider than a terminal:\n{help}");
        command.get_subcommands().for_each(check);
    }
    Cli::command().debug_assert();
    check(&Cli::command());
}

#[test]
fn a_pane_flag_is_never_guessed_or_combined() {
    for flags in
        ["--pane --trust-pane --detach", "--pane --trust", "--pane --trustpane", "--follow --trust-pane", "--detach"]
    {
        assert!(Cli::try_parse_from(["plugin", "logs"].into_iter().chain(flags.split(' '))).is_err(), "{flags}");
    }
}
