//! Takes the code out of the README, CONTRIBUTING.md and docs/.

use std::{fs, path::PathBuf};

use anyhow::ensure;
use countersign_e2e::{Result, paths};
use regex::Regex;

/// The files in a folder of the repository, by name.
pub fn files(folder: &str) -> Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(paths::repository(folder))?.map(|it| Ok(it?.path())).collect::<Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

fn text() -> Result<String> {
    let pages = ["README.md", "CONTRIBUTING.md"].map(paths::repository).into_iter().chain(files("docs")?);
    pages.map(|page| Ok(fs::read_to_string(page)?)).collect()
}

/// The fenced blocks in this language, in reading order.
pub fn blocks(language: &str) -> Result<Vec<String>> {
    let (text, command) = (text()?, Regex::new(r"(?m)^ *(kubectl|helm|make) ")?);
    let mut blocks = Vec::new();
    for block in Regex::new(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")?.captures_iter(&text) {
        let (whole, [marked, code]) = block.extract();
        // An unmarked block is a diagram, unless it holds a command.
        let marked = if marked.is_empty() && command.is_match(code) { "sh" } else { marked };
        ensure!(["", "sh", "yaml", "console"].contains(&marked), "no test reads this block:\n{whole}");
        blocks.extend((marked == language).then(|| code.to_owned()));
    }
    ensure!(!blocks.is_empty(), "the manual has no {language} block");
    Ok(blocks)
}

/// Each line of the `sh` blocks, then each plugin command in running text that needs nothing filled in. None twice.
pub fn commands() -> Result<Vec<String>> {
    let (text, shell) = (text()?, blocks("sh")?.concat().replace("\\\n", ""));
    let (inline, blank) = (Regex::new("`(kubectl countersign [^`\n]+)`")?, Regex::new("[A-Z]{2}")?);
    let inline = inline.captures_iter(&text).map(|found| found.extract::<1>().1[0]).filter(|it| !blank.is_match(it));
    let mut commands = Vec::new();
    for line in shell.lines().chain(inline) {
        let command = line.split(" # ").next().unwrap_or(line).trim().to_owned();
        if !command.is_empty() && !commands.contains(&command) {
            commands.push(command);
        }
    }
    Ok(commands)
}
