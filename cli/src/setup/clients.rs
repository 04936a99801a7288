//! The agents' programs, and their settings files.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item, Table};

use crate::error::{Error, Result};

const SERVER: &str = "countersign";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Client {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    Cursor,
}

/// Whose settings to change.
pub enum Reach {
    Project(PathBuf),
    Home(PathBuf),
}

/// How a client starts the MCP server.
pub struct Launch {
    pub command: String,
    pub args: Vec<String>,
}

impl Client {
    pub fn settings_file(self, reach: &Reach) -> PathBuf {
        let moved = |variable| std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
        match (self, reach) {
            (Self::Claude, Reach::Project(root)) => root.join(".mcp.json"),
            (Self::Claude, Reach::Home(home)) => {
                moved("CLAUDE_CONFIG_DIR").unwrap_or(home.clone()).join(".claude.json")
            }
            (Self::Codex, Reach::Project(root)) => root.join(".codex").join("config.toml"),
            (Self::Codex, Reach::Home(home)) => moved("CODEX_HOME").unwrap_or(home.join(".codex")).join("config.toml"),
            (Self::Cursor, Reach::Project(root) | Reach::Home(root)) => root.join(".cursor").join("mcp.json"),
        }
    }

    pub fn skills_folder(self, reach: &Reach) -> PathBuf {
        let (Reach::Project(root) | Reach::Home(root)) = reach;
        let moved =
            std::env::var_os("CLAUDE_CONFIG_DIR").filter(|path| !path.is_empty() && matches!(reach, Reach::Home(_)));
        let own = match self {
            Self::Claude => moved.map_or(root.join(".claude"), PathBuf::from),
            Self::Codex => root.join(".agents"),
            Self::Cursor => root.join(".cursor"),
        };
        own.join("skills")
    }

    /// The file's text with our server in it, and all else as it was.
    pub fn edited(self, file: &Path, launch: &Launch) -> Result<String> {
        let old = match fs::read_to_string(file) {
            Err(why) if why.kind() == io::ErrorKind::NotFound => String::new(),
            read => read.map_err(Error::file("read", file))?,
        };
        let edit = if self == Self::Codex { edit_toml } else { edit_json };
        let new = edit(old.trim_start_matches('\u{feff}'), launch).map_err(|why| {
            Error::user(format!("cannot edit {}: {why}", file.display()))
                .hint("It is unchanged. Correct it and try again.")
        })?;
        Ok(if old.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new })
    }
}

fn edit_json(old: &str, launch: &Launch) -> Result<String, String> {
    let mut settings =
        if old.trim().is_empty() { json!({}) } else { old.parse::<Value>().map_err(|why| why.to_string())? };
    let mut entry = settings.as_object_mut().ok_or("it holds no JSON object")?;
    for key in ["mcpServers", SERVER] {
        entry = entry.entry(key).or_insert(json!({})).as_object_mut().ok_or(format!("{key} is not an object"))?;
    }
    entry.insert("command".into(), json!(launch.command));
    entry.insert("args".into(), json!(launch.args));
    Ok(format!("{settings:#}\n"))
}

fn edit_toml(old: &str, launch: &Launch) -> Result<String, String> {
    // The error's full text shows the line, which may hold another server's key.
    let first_line = |why: toml_edit::TomlError| why.to_string().lines().next().unwrap_or_default().to_owned();
    let mut settings = old.parse::<DocumentMut>().map_err(first_line)?;
    let mut entry = settings.as_item_mut();
    for key in ["mcp_servers", SERVER] {
        let mut table = Table::new();
        table.set_implicit(true);
        let new =
            if entry.is_inline_table() { toml_edit::value(table.into_inline_table()) } else { Item::Table(table) };
        entry = entry[key].or_insert(new);
        if !entry.is_table_like() {
            return Err(format!("{key} is not a table"));
        }
    }
    entry["command"] = toml_edit::value(&launch.command);
    entry["args"] = toml_edit::value(Array::from_iter(&launch.args));
    Ok(settings.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(client: Client, old: &str) -> Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, old).unwrap();
        client.edited(file.path(), &Launch { command: r"C:\bin\k.exe".into(), args: vec!["mcp".into()] })
    }

    #[test]
    fn json_keeps_other_settings_their_order_and_their_line_ends() {
        let old =
            "\u{feff}{\"z\": 1,\r\n\"mcpServers\": {\"other\": {}, \"countersign\": {\"env\": {}, \"args\": []}}}";
        let new = edited(Client::Claude, old).unwrap();
        let want =
            r#"{"z":1,"mcpServers":{"other":{},"countersign":{"env":{},"args":["mcp"],"command":"C:\\bin\\k.exe"}}}"#;
        assert_eq!(new.parse::<Value>().unwrap().to_string(), want);
        assert!(new.ends_with("}\r\n"));
        assert_eq!(edited(Client::Claude, &new).unwrap(), new);
    }

    #[test]
    fn toml_keeps_comments_and_other_servers() {
        let old = "# mine\nmodel = 'a' # fast\n\n[mcp_servers.other]\ncommand = \"x\"\n";
        let new = edited(Client::Codex, old).unwrap();
        assert_eq!(new, format!("{old}\n[mcp_servers.countersign]\ncommand = 'C:\\bin\\k.exe'\nargs = [\"mcp\"]\n"));
        assert_eq!(edited(Client::Codex, &new).unwrap(), new);
        let inline = edited(Client::Codex, "mcp_servers = { other = {} }").unwrap().parse::<DocumentMut>().unwrap();
        assert_eq!(inline["mcp_servers"][SERVER]["args"][0].as_str(), Some("mcp"));
    }

    #[test]
    fn a_file_that_cannot_be_understood_is_refused() {
        for (client, old) in [
            (Client::Cursor, "{ // mine\n}"),
            (Client::Cursor, "[]"),
            (Client::Claude, r#"{"mcpServers": []}"#),
            (Client::Codex, "mcp_servers = 1"),
            (Client::Codex, "key = \"sk-secret"),
        ] {
            let message = edited(client, old).unwrap_err().message;
            assert!(message.contains("unchanged") && !message.contains("sk-secret"), "{message}");
        }
    }
}
