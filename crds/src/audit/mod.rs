//! The audit's format and its verification.

mod entry;
mod identity;
mod key;
mod link;
mod record;
pub mod segment;
mod verify;
mod walk;

pub use entry::{Chain, Entry, Hash, Head, Line, LineError};
pub use identity::ChainId;
pub use key::{BadKey, PublicKey, SigningKey};
pub use link::{Closure, Link};
pub use record::{Kind, Record, Signer};
pub use verify::{ChainReport, Expected, Fault, Mark, Problem, Report, Verifier};
