//! Linux namespaces: a network with nothing but loopback, and a process tree that ends with its first process.

use std::fs;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::mount::{MountFlags, MountPropagationFlags};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType};
use rustix::thread::{CapabilitiesSecureBits, UnshareFlags};

use crate::error::{Context, Result};

#[allow(unsafe_code, reason = "rustix marks `unshare` unsafe for the sake of one flag, which is never passed here")]
fn unshare(flags: UnshareFlags) -> rustix::io::Result<()> {
    // SAFETY: without `FILES`, every thread keeps the same file descriptors.
    unsafe { rustix::thread::unshare_unsafe(flags.difference(UnshareFlags::FILES)) }
}

/// Moves this process, which must have one thread, into a new network. Sockets that it has already stay outside.
pub(super) fn enter_network() -> Result<()> {
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    match unshare(UnshareFlags::NEWUSER) {
        Ok(()) => {
            let maps = [
                ("setgroups", "deny".to_owned()),
                ("uid_map", format!("{user} {user} 1")),
                ("gid_map", format!("{group} {group} 1")),
            ];
            for (file, text) in maps {
                fs::write(format!("/proc/self/{file}"), text).context(format_args!("cannot write {file}"))?;
            }
        }
        // Root may be able to do without.
        Err(_) if user == 0 => {}
        refused => refused.context("cannot make a user namespace")?,
    }
    unshare(UnshareFlags::NEWNET).context("cannot make a network namespace")?;
    raise_loopback().context("cannot bring up the namespace's loopback")
}

/// `ip link set lo up`, as one netlink message.
fn raise_loopback() -> io::Result<()> {
    const RTM_NEWLINK: u16 = 16;
    const REQUEST_WITH_ACK: u16 = 0x1 | 0x4;
    const LOOPBACK_INDEX: u32 = 1;
    const IFF_UP: u32 = 1;
    let message: [&[u8]; 7] = [
        &32u32.to_ne_bytes(), // length
        &RTM_NEWLINK.to_ne_bytes(),
        &REQUEST_WITH_ACK.to_ne_bytes(),
        &[0; 12], // sequence, port, family and type
        &LOOPBACK_INDEX.to_ne_bytes(),
        &IFF_UP.to_ne_bytes(), // the flags
        &IFF_UP.to_ne_bytes(), // and which of them to change
    ];
    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    rustix::net::send(&socket, &message.concat(), SendFlags::empty())?;
    let mut answer = [0; 20];
    rustix::net::recv(&socket, &mut answer, RecvFlags::empty())?;
    let [.., a, b, c, d] = answer;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        negated => Err(io::Error::from_raw_os_error(negated.saturating_neg())),
    }
}

/// From now on this thread's children live in new process and mount namespaces, and it can start no thread.
/// `first` is made ready to be their first process.
#[allow(unsafe_code, reason = "only a process inside the namespace can mount its /proc, and exec drops the right to")]
pub(super) fn enclose_children(first: &mut Command) -> Result<()> {
    unshare(UnshareFlags::NEWPID | UnshareFlags::NEWNS).context("cannot make a process namespace")?;
    rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .context("cannot make the namespace's mounts private")?;
    // Otherwise a guard that root starts would get every capability back at exec.
    let no_root = CapabilitiesSecureBits::NO_ROOT | CapabilitiesSecureBits::NO_ROOT_LOCKED;
    rustix::thread::set_capabilities_secure_bits(no_root).context("cannot withhold capabilities")?;
    let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    // SAFETY: between fork and exec this makes one system call, on static strings, and does not allocate.
    unsafe { first.pre_exec(move || Ok(rustix::mount::mount(c"proc", c"/proc", c"proc", flags, None)?)) };
    Ok(())
}
