//! A real terminal, 80 columns wide, in a tmux server of its own.

use anyhow::{Result, ensure};

use crate::{Cmd, User, cluster::path_with, wait_until};

/// The first pane, which has a shell.
pub const SHELL: &str = "%0";

/// One user's terminal. Dropping it ends the server and all that runs in it.
pub struct Tmux {
    user: User,
    /// What `TMUX` is inside it.
    address: String,
}

impl Tmux {
    /// Starts `sh` as `user`, with kubectl and the plugin on its PATH.
    pub fn start(user: &User) -> Result<Self> {
        path_with(&["tmux"])?;
        let mut tmux = Self { user: user.clone(), address: String::new() };
        let new = tmux.command("-f /dev/null new-session -d -x 80 -y 120 -P -F #{socket_path},#{pid},0 sh -i");
        tmux.address = new.env("PS1", "$ ").ok()?.trim().into();
        Ok(tmux)
    }

    /// A tmux command for this server.
    pub fn command(&self, words: &str) -> Cmd {
        self.user.run("tmux").env("TMUX_TMPDIR", self.user.home()).words("-u -L countersign-test").words(words)
    }

    /// Makes `command` run as if it were started in this terminal.
    pub fn inside(&self, command: Cmd) -> Cmd {
        command.env("TMUX", &self.address).env("TMUX_PANE", SHELL)
    }

    /// Types a line into the first pane, and Enter.
    pub fn enter(&self, line: &str) -> Result<()> {
        self.command("send-keys -l -t").args([SHELL, line]).ok()?;
        self.press("Enter")
    }

    /// Presses one key in the first pane, such as `C-c`.
    pub fn press(&self, key: &str) -> Result<()> {
        self.command("send-keys -t").args([SHELL, key]).ok().map(drop)
    }

    /// Waits until a pane shows `text`, and returns all that it has shown, with wrapped rows joined.
    pub fn shows(&self, pane: &str, text: &str) -> Result<String> {
        wait_until(&format!("pane {pane} to show {text:?}"), || {
            let screen = self.command("capture-pane -p -J -S - -t").arg(pane).ok()?;
            ensure!(screen.contains(text), "it shows:\n{}", screen.trim_end());
            Ok(screen)
        })
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.command("kill-server").output();
    }
}
