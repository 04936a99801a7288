//! Seeded faults on the real cluster, and a soak.

mod proxy;
mod rig;
mod round;
pub mod soak;

use anyhow::{Context, Result, ensure};
use countersign_crds::{RequestPhase, names};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

pub use self::proxy::serve as serve_proxy;
use self::{
    proxy::{Spoil, Trap},
    rig::Rig,
    round::{Deed, Fault, RUNNING, Round},
};
use crate::{
    Scenario, app, install,
    state_loss::{Backup, StateLoss},
    wait_until,
};

/// The number of faults that has every kind once.
pub const EVERY_KIND: usize = 13;
/// The number of faults that has a kill before and after every write.
pub const EVERY_STEP: usize = 228;

/// Hits one signed request with each of `count` faults, then others with the loss of the audit or the keys.
/// The scenario must have the cluster to itself.
pub fn faults(s: &Scenario, seed: u64, count: usize) -> Result<()> {
    app::deploy(&s.admin, RUNNING)?;
    let rig = Rig::set_up(s)?;
    start_without_pods(&rig)?;
    Deed::ALL.into_iter().try_for_each(|deed| count_writes(&rig, deed))?;
    app::idle_with_two_revisions(&s.admin, "unsigned")?;
    s.agent.propose("unsigned", app::undo("unsigned"))?;
    let untouched = || s.admin.kubectl("get deployment unsigned -o jsonpath={.metadata.generation}").ok();
    let before = untouched()?;

    play_rounds(&rig, seed, rounds(&s.namespace, seed, count))?;

    ensure!(untouched()? == before, "an unsigned request ran");
    s.agent.reaches("unsigned", RequestPhase::AwaitingApproval)?;
    wait_until_leftovers_are_gone(s)?;
    print!("{}", s.alice.plugin("audit verify").ok()?);

    // Last, because they end every pending request. The audit and the keys are put back for whatever runs next.
    let original = Backup::create(&s.cluster)?;
    let played = play_rounds(&rig, seed, state_loss_rounds(&s.namespace, seed, count));
    let cleaned_up = played.and_then(|()| wait_until_leftovers_are_gone(s));
    original.restore().and(cleaned_up)?;
    ensure!(untouched()? == before, "an unsigned request ran");
    Ok(())
}

fn play_rounds(rig: &Rig<'_>, seed: u64, rounds: Vec<Round>) -> Result<()> {
    for round in rounds {
        let ended = round.play(rig).with_context(|| format!("with seed {seed}: {round:?}"))?;
        let Round { name, fault, deed, after_writes, commit } = round;
        println!("{name}: {deed:?}, {fault:?} at write {}{}: {ended}", after_writes + 1, if commit { "+" } else { "" });
    }
    Ok(())
}

fn wait_until_leftovers_are_gone(s: &Scenario) -> Result<()> {
    wait_until("debug pods and lent rights to be gone", || {
        let left = s.admin.kubectl("get pods,roles,rolebindings -A -o name -l").arg(names::REQUEST_LABEL).ok()?;
        ensure!(left.is_empty(), "{left}");
        Ok(())
    })
}

/// The faults aim at a write by its number, so a write that [`Deed::writes`] leaves out would never be struck.
fn count_writes(rig: &Rig<'_>, deed: Deed) -> Result<()> {
    // What earlier requests left behind can add a write to one try.
    let mut counted = Vec::new();
    while counted.last() != Some(&deed.writes()) {
        ensure!(counted.len() < 5, "{deed:?} should make {} writes, but made {counted:?}", deed.writes());
        let name = format!("{}-{deed:?}-{}", rig.scenario.namespace, counted.len()).to_lowercase();
        Round { name, fault: Fault::None, deed, after_writes: 0, commit: true }.play(rig)?;
        counted.push(rig.witness()?.steps);
    }
    Ok(())
}

/// A replica is not ready while its list of pods has not arrived.
fn start_without_pods(rig: &Rig<'_>) -> Result<()> {
    let replicas = || anyhow::Ok(Vec::from_iter(rig.system.list::<Pod>(install::SELECTOR)?.iter().map(Pod::name_any)));
    let (old, leader) = (replicas()?, rig.leader()?);
    let follower = old.iter().find(|pod| **pod != leader).context("there is one replica")?;
    rig.set_trap(Some(Trap { after_writes: 0, calls: 0, commit: true, spoil: Spoil::HoldPods }))?;
    rig.system.kubectl("delete pod --wait=false").arg(follower).ok()?;
    let new = wait_until("a replica that waits for its cache", || {
        let new = replicas()?.into_iter().find(|pod| !old.contains(pod)).context("none is new")?;
        ensure!(rig.witness()?.sprung && rig.system.kubectl("logs").arg(&new).ok()?.contains("filling the cache"));
        ensure!(install::metric(&rig.system, &new, "cache_lag_seconds")? > 1.0, "it does not report its lag");
        Ok(new)
    })?;
    let unready = rig.system.kubectl("get --raw").arg(install::endpoint(&new, "readyz")).refused("ServiceUnavailable");
    rig.set_trap(None)?;
    unready.and(install::ready(&rig.scenario.cluster))
}

/// Kills walk through every write of a request, before and after it lands. The other faults strike at random.
fn rounds(stem: &str, seed: u64, count: usize) -> Vec<Round> {
    let mut random = fastrand::Rng::with_seed(seed);
    let steps = |deed: Deed| (0..deed.writes()).flat_map(move |write| [(deed, write, false), (deed, write, true)]);
    let mut kills: Vec<_> = Deed::ALL.into_iter().flat_map(steps).collect();
    random.shuffle(&mut kills);
    let mut kills = kills.into_iter().cycle();
    let round = |(index, fault)| {
        let deeds: &[Deed] = match fault {
            Fault::DeleteTarget | Fault::DeleteNamespace => &[Deed::Rollback, Deed::ReadSecret],
            _ => &Deed::ALL,
        };
        let deed = deeds[random.usize(..deeds.len())];
        let anywhere = (deed, random.u32(..deed.writes()), random.bool());
        let (deed, after_writes, commit) =
            if fault == Fault::Kill { kills.next().unwrap_or(anywhere) } else { anywhere };
        Round { name: format!("{stem}-{index}"), fault, deed, after_writes, commit }
    };
    Fault::DECK.into_iter().cycle().take(count).enumerate().map(round).collect()
}

/// Each loss once for every [`EVERY_KIND`] other faults, at a random write.
fn state_loss_rounds(stem: &str, seed: u64, count: usize) -> Vec<Round> {
    let mut random = fastrand::Rng::with_seed(seed);
    let losses = [StateLoss::AuditRestored, StateLoss::AuditDeleted, StateLoss::KeysDeleted];
    let round = |(index, loss)| {
        let deed = Deed::ALL[random.usize(..Deed::ALL.len())];
        let after_writes = random.u32(..deed.writes());
        Round {
            name: format!("{stem}-loss-{index}"),
            fault: Fault::LoseState(loss),
            deed,
            after_writes,
            commit: random.bool(),
        }
    };
    losses.repeat(count.div_ceil(EVERY_KIND)).into_iter().enumerate().map(round).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_long_run_kills_at_every_step() {
        let kills = rounds("", 1, EVERY_STEP).into_iter().filter(|round| round.fault == Fault::Kill);
        let struck: HashSet<_> = kills.map(|round| (round.deed as u8, round.after_writes, round.commit)).collect();
        assert_eq!(struck.len(), Deed::ALL.iter().map(|deed| 2 * deed.writes() as usize).sum::<usize>());
    }
}
