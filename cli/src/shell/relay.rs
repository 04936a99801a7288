//! Joins this terminal to a remote one.

use std::{io, time::Duration};

use crossterm::terminal;
use futures::SinkExt;
use kube::api::{AttachedProcess, TerminalSize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::error::{Error, Result};

/// Asking works on every system; only some send a signal.
const SIZE_EVERY: Duration = Duration::from_millis(100);

/// While it lives, every key goes to the far side, Ctrl-C too.
struct RawMode;

impl RawMode {
    fn enter() -> io::Result<Self> {
        terminal::enable_raw_mode().map(|()| Self)
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // There is nothing more to try.
        let _ = terminal::disable_raw_mode();
    }
}

/// Returns when the far side closes or `limit` has passed.
pub async fn run(mut process: AttachedProcess, limit: Duration) -> Result<()> {
    let (Some(mut keys), Some(screen), Some(mut sizes)) = (process.stdin(), process.stdout(), process.terminal_size())
    else {
        return Err(Error::infra("the container has no terminal"));
    };
    let _raw = RawMode::enter().map_err(|why| Error::infra(format!("cannot take over the terminal: {why}")))?;
    let resize = async {
        let mut told = None;
        loop {
            let now = terminal::size().ok();
            if let Some((width, height)) = now.filter(|_| now != told) {
                told = sizes.send(TerminalSize { width, height }).await.ok().and(now);
            }
            tokio::time::sleep(SIZE_EVERY).await;
        }
    };
    let mut keyboard = tokio::io::stdin();
    tokio::select! {
        _ = show(screen) => {}
        _ = tokio::io::copy(&mut keyboard, &mut keys) => {}
        () = resize => {}
        () = tokio::time::sleep(limit) => {}
    }
    Ok(())
}

/// Flushes each chunk, since a prompt ends in no newline.
async fn show(mut screen: impl AsyncRead + Unpin) -> io::Result<()> {
    let (mut out, mut chunk) = (tokio::io::stdout(), [0; 8192]);
    while let length @ 1.. = screen.read(&mut chunk).await? {
        out.write_all(&chunk[..length]).await?;
        out.flush().await?;
    }
    Ok(())
}
