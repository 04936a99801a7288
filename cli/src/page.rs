//! Lays out text for people. Every method escapes what it is given, so no view can forget to.

use std::io::IsTerminal;

use anstyle::{AnsiColor, Style};
use countersign_crds::text;
use textwrap::{Options, WordSplitter, core::display_width};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

const LABEL_WIDTH: usize = 12;
const COLUMN_GAP: usize = 2;

pub struct Page {
    width: usize,
    text: String,
}

impl Page {
    pub fn new(width: usize) -> Self {
        Self { width, text: String::new() }
    }

    /// As wide as the terminal. Into a pipe, lines are not wrapped.
    pub fn for_stdout() -> Self {
        Self::for_stream(&std::io::stdout())
    }

    pub fn for_stream(stream: &impl IsTerminal) -> Self {
        let columns = stream.is_terminal().then(|| crossterm::terminal::size().map_or(0, |size| size.0));
        Self::new(match columns {
            None => usize::MAX,
            Some(0) => 80,
            Some(columns) => columns.into(),
        })
    }

    pub fn blank(&mut self) -> &mut Self {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self
    }

    pub fn line(&mut self, style: Style, line: &str) -> &mut Self {
        self.hanging((PLAIN, ""), "", style, line)
    }

    /// A label, with a value that wraps beside it.
    pub fn field(&mut self, label: &str, style: Style, value: &str) -> &mut Self {
        self.item((DIM, &format!("{label:LABEL_WIDTH$}")), style, value)
    }

    /// One labelled value a line; nothing if there are none.
    pub fn fields(&mut self, label: &str, style: Style, values: &[String]) -> &mut Self {
        for (index, value) in values.iter().enumerate() {
            self.field(if index == 0 { label } else { "" }, style, value);
        }
        self
    }

    /// A marker, with text that wraps beside it.
    pub fn item(&mut self, marker: (Style, &str), style: Style, line: &str) -> &mut Self {
        self.hanging(marker, &" ".repeat(display_width(marker.1)), style, line)
    }

    /// Someone else's words. Every row starts with a bar, so that they cannot pass for ours.
    pub fn quote(&mut self, indent: usize, words: &str) -> &mut Self {
        let bar = format!("{:indent$}│ ", "");
        self.hanging((DIM, &bar), &bar, PLAIN, words)
    }

    /// A command to copy, which the terminal wraps without breaking it.
    pub fn command(&mut self, indent: usize, arguments: &str) -> &mut Self {
        self.shell(indent, &format!("kubectl countersign {arguments}"))
    }

    pub fn shell(&mut self, indent: usize, command: &str) -> &mut Self {
        self.text += &format!("{:indent$}{CYAN}{}{CYAN:#}\n", "", text::escape(command));
        self
    }

    /// Columns as kubectl prints them. The first row is the heading.
    pub fn table(&mut self, rows: &[Vec<String>]) -> &mut Self {
        let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|cell| text::escape(cell)).collect()).collect();
        let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|it| display_width(it)).max();
        let widths: Vec<_> = (0..).map_while(width).collect();
        for (index, row) in rows.iter().enumerate() {
            let cells = row.iter().zip(&widths);
            let line: String = cells
                .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + COLUMN_GAP - display_width(cell))))
                .collect();
            let style = if index == 0 { BOLD } else { PLAIN };
            self.text += &format!("{style}{}{style:#}\n", line.trim_end());
        }
        self
    }

    /// `marker` starts the first row and `rest` every further one.
    pub fn hanging(
        &mut self,
        (marker_style, marker): (Style, &str),
        rest: &str,
        style: Style,
        line: &str,
    ) -> &mut Self {
        let (marker, line) = (text::escape(marker), text::escape(line));
        let room = self.width.saturating_sub(display_width(&marker).max(display_width(rest))).max(8);
        let options = Options::new(room).word_splitter(WordSplitter::NoHyphenation);
        for (index, row) in textwrap::wrap(&line, options).iter().enumerate() {
            let start = if index == 0 { &marker } else { rest };
            self.text += &format!("{marker_style}{start}{marker_style:#}{style}{row}{style:#}\n");
        }
        self
    }

    pub fn print(&self) {
        crate::output::print(&self.text);
    }

    pub fn styled(&self) -> &str {
        &self.text
    }

    /// The text without its colours.
    pub fn plain(&self) -> String {
        anstream::adapter::strip_str(&self.text).to_string()
    }
}
