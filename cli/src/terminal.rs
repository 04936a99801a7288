//! What goes to standard error: errors, warnings, questions and progress.

use std::{
    io::{IsTerminal, Write},
    time::Duration,
};

use anstyle::Style;
use countersign_crds::text;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{
    error::{Error, Result},
    output::Format,
    page::{BOLD, Page, RED, YELLOW},
};

pub fn error(error: &Error) {
    let quote = error.untrusted.iter().map(|quote| format!("\n  │ {}", text::escape(quote))).collect::<String>();
    if !error.message.is_empty() {
        tell(RED.bold(), "error", &format!("{}{quote}", error.message));
    }
}

/// Prints a page where questions are asked.
pub fn show(page: &Page) {
    let _ = write!(anstream::stderr(), "{}", page.styled());
}

pub fn warn(message: &str) {
    tell(YELLOW.bold(), "warning", message);
}

fn tell(style: Style, label: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(text::escape).collect();
    // There is nowhere left to report a failure to.
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", lines.join("\n"));
}

/// Asks, unless `--yes` was given. Anything but a yes is an error, and so is having nobody to ask.
pub fn confirm(question: &str, yes: bool) -> Result<()> {
    if yes {
        return Ok(());
    }
    if !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
        return Err(Error::user("there is no terminal to ask on; run this in one, or pass --yes in a script"));
    }
    let mut answer = String::new();
    write!(anstream::stderr(), "{BOLD}{}{BOLD:#} [y/N] ", text::escape(question))
        .and_then(|()| std::io::stdin().read_line(&mut answer))
        .map_err(|why| Error::infra(format!("cannot ask: {why}")))?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::user("not confirmed; nothing was changed")),
    }
}

/// Awaits `work`. If that takes long and a person watches, a spinner says what for.
pub async fn with_progress<T>(format: Format, what: &str, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    if format == Format::Envelope {
        return work.await;
    }
    if let Ok(done) = tokio::time::timeout(Duration::from_millis(400), &mut work).await {
        return done;
    }
    let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
    let spinner = ProgressBar::new_spinner()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
        .with_message(text::escape(what).into_owned())
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(120));
    work.await
}
