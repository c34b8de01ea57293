//! Confinement by Landlock, with a seccomp filter for the kinds of socket that Landlock does not know.
//!
//! Both bind only the calling thread and what it starts. So a thread that confines itself, starts the command and ends
//! needs no code between fork and exec.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr,
    Scope,
};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::confine::{Plan, Support};
use super::readable;

/// The first Landlock that stops a file from being truncated.
const WRITE_ABI: ABI = ABI::V3;
const NEWEST_ABI: ABI = ABI::V10;

/// Finds out by trying, since a container may forbid what its kernel offers.
pub(super) fn support() -> Support {
    let attempt = |plan: Plan, needs: &str| {
        let thread = std::thread::Builder::new().spawn(move || enforce(&plan, &[])).map_err(|error| error.to_string());
        let tried = thread.and_then(|thread| thread.join().unwrap_or_else(|_| Err("the attempt failed".to_owned())));
        tried.map_err(|cause| format!("it needs {needs} ({cause})"))
    };
    Support {
        write: attempt(
            Plan { write: Some(Vec::new()), secrets: Vec::new(), network: true },
            "Linux 6.2 or later with Landlock turned on",
        ),
        network: attempt(Plan { write: None, secrets: Vec::new(), network: false }, "seccomp filters"),
    }
}

pub(super) fn enforce(plan: &Plan, if_there: &[PathBuf]) -> Result<(), String> {
    let confined = keep_out_of_memory().and_then(|()| landlock(plan, if_there));
    confined.and_then(|()| if plan.network { Ok(()) } else { no_sockets() }).map_err(|error| error.to_string())
}

/// Landlock keeps a command out of other processes' environment and memory, with two gaps that this closes.
fn keep_out_of_memory() -> Result<(), Box<dyn Error>> {
    // The thread that starts the command is confined with it, and so is open to it until that thread has ended.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // Each of these lets root read memory, or a file by another way than its path.
    let round_about = CapabilitySet::SYS_ADMIN
        | CapabilitySet::SYS_PTRACE
        | CapabilitySet::SYS_RAWIO
        | CapabilitySet::SYS_MODULE
        | CapabilitySet::PERFMON
        | CapabilitySet::BPF
        | CapabilitySet::CHECKPOINT_RESTORE
        | CapabilitySet::DAC_READ_SEARCH;
    let mut held = capabilities(None)?;
    if held.permitted.intersects(round_about) {
        [&mut held.effective, &mut held.permitted, &mut held.inheritable]
            .into_iter()
            .for_each(|set| set.remove(round_about));
        set_capabilities(None, held)?;
    }
    // Without this, root would get them back with the next program that it runs.
    Ok(set_no_new_privs(true)?)
}

fn landlock(plan: &Plan, if_there: &[PathBuf]) -> Result<(), Box<dyn Error>> {
    let (mut ruleset, mut rights) = (Ruleset::default(), AccessFs::from_write(WRITE_ABI) | AccessFs::ReadFile);
    if plan.write.is_some() {
        ruleset = ruleset.set_compatibility(CompatLevel::HardRequirement).handle_access(rights)?;
    }
    // What follows is enforced where the kernel is new enough. Nothing that was declared rests on it alone.
    ruleset = ruleset.set_compatibility(CompatLevel::BestEffort).scope(Scope::Signal)?;
    if !plan.network {
        ruleset = ruleset.handle_access(AccessNet::from_all(NEWEST_ABI))?.scope(Scope::AbstractUnixSocket)?;
        if plan.write.is_some() {
            rights |= AccessFs::ResolveUnix;
            ruleset = ruleset.handle_access(rights)?;
        }
    }
    let mut ruleset = ruleset.create()?;
    if let Some(places) = &plan.write {
        for readable in readable::open_all_except(&plan.secrets) {
            ruleset = ruleset.add_rule(PathBeneath::new(readable, AccessFs::ReadFile))?;
        }
        // A device made in a writable folder would open the whole disk to root.
        let rights = rights & !(AccessFs::MakeBlock | AccessFs::MakeChar);
        let null = Some(Path::new("/dev/null")).filter(|null| null.exists());
        let rule = |place: &Path| {
            let rights = if place.is_dir() { rights } else { rights & AccessFs::from_file(NEWEST_ABI) };
            // It had no link in it when it was checked, and one may have been swapped in since.
            let opened = openat2(CWD, place, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS);
            opened.map(|opened| PathBeneath::new(opened, rights))
        };
        for place in places.iter().map(AsRef::as_ref).chain(null) {
            ruleset = ruleset.add_rule(rule(place)?)?;
        }
        for rule in if_there.iter().filter_map(|place| rule(place).ok()) {
            // The kernel takes no rule for what lies in one of its own file systems.
            _ = (&mut ruleset).add_rule(rule);
        }
    }
    ruleset.restrict_self()?;
    Ok(())
}

/// Refuses every socket but a Unix one, and io_uring, which can make sockets with no system call.
fn no_sockets() -> Result<(), Box<dyn Error>> {
    /// Added to a call's number in the x32 convention, which shares its architecture's name with x86-64.
    const X32: i64 = 0x4000_0000;
    let not_unix = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, libc::AF_UNIX as u64)?;
    let mut rules = BTreeMap::new();
    for convention in [0, X32] {
        #[allow(clippy::useless_conversion, reason = "the numbers are narrower on 32-bit systems")]
        let [socket, io_uring] = [libc::SYS_socket, libc::SYS_io_uring_setup].map(|call| i64::from(call) | convention);
        rules.extend([(socket, vec![SeccompRule::new(vec![not_unix.clone()])?]), (io_uring, Vec::new())]);
    }
    let refuse = SeccompAction::Errno(libc::EACCES.cast_unsigned());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
