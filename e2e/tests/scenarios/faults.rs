//! The short run of `make chaos`.

use countersign_e2e::{Result, chaos, exclusive};

#[test]
fn no_fault_makes_an_action_run_unsigned_twice_or_unrecorded() -> Result<()> {
    exclusive("faults", |s| chaos::faults(s, 1, chaos::EVERY_KIND))
}
