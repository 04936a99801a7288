//! `completion`

use std::{ffi::OsString, path::Path};

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, error::Result, global::Global, output};

/// The program that kubectl asks how to complete this plugin's arguments.
const KUBECTL_HELPER: &str = "kubectl_complete-countersign";

/// Print a shell's completion script
#[derive(Debug, clap::Args)]
#[command(after_help = "\
The script completes `kubectl-countersign`. For kubectl to complete its plugin
too, link this program as kubectl_complete-countersign on your PATH.

Examples:
  source <(kubectl countersign completion bash)")]
pub struct Args {
    /// The shell
    shell: Shell,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<()> {
        global.refuse_envelope("completion")?;
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "kubectl-countersign", &mut script);
        output::print(&String::from_utf8_lossy(&script));
        Ok(())
    }
}

/// What can stand for the last argument, one a line, if the program was started as kubectl's helper.
pub fn for_kubectl(arguments: &[OsString]) -> Option<String> {
    let (program, words) = arguments.split_first()?;
    if Path::new(program).file_stem()? != KUBECTL_HELPER {
        return None;
    }
    let mut words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let begun = words.pop().unwrap_or_default();
    let mut root = Cli::command();
    root.build();
    let command = words.iter().fold(&root, |command, word| command.find_subcommand(&**word).unwrap_or(command));

    let long = |flag: &clap::Arg| flag.get_long().map(|long| format!("--{long}"));
    let spellings = |flag: &clap::Arg| long(flag).into_iter().chain(flag.get_short().map(|short| format!("-{short}")));
    let values = |flag: &clap::Arg| flag.get_possible_values().into_iter().map(|value| value.get_name().to_owned());
    let mut with_values = command.get_arguments().filter(|flag| flag.get_action().takes_values());
    let candidates: Vec<_> =
        match with_values.find(|flag| spellings(flag).any(|it| words.last().is_some_and(|last| *last == it))) {
            Some(flag) => values(flag).collect(),
            None if begun.starts_with('-') => command.get_arguments().filter_map(long).collect(),
            None => {
                let subcommands = command.get_subcommands().map(|it| it.get_name().to_owned());
                subcommands.chain(command.get_positionals().flat_map(values)).collect()
            }
        };
    Some(candidates.into_iter().filter(|it| it.starts_with(&*begun)).map(|it| it + "\n").collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn completes_commands_flags_and_values_for_kubectl() {
        let complete = |line: &str| for_kubectl(&line.split(' ').map(OsString::from).collect::<Vec<_>>());
        for (typed, want) in [
            ("app", "approve\n"),
            ("request rol", "rollback\n"),
            ("request rollback deploy/web --to", "--to-revision\n"),
            ("status -o e", "envelope\n"),
            ("scan n", "network\n"),
            ("scan -n ", ""),
        ] {
            assert_eq!(complete(&format!("/bin/{KUBECTL_HELPER} {typed}")).unwrap(), want);
        }
        assert_eq!(complete("/bin/kubectl-countersign app"), None);
    }
}
