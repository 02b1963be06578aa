//! The disks and limits of the machine that answers.

use std::path::{Path, PathBuf};

use drover::StoreUrl;
use drover_core::Size;
use rustix::process::{Resource, getrlimit};

use super::Finding;
use crate::config::Config;

const LOW_DISK: u64 = 1 << 30;
const FULL_DISK: u64 = 16 << 20;
/// For HTTP connections, the store and the log.
const BASE_FILES: u64 = 1_024;
/// Its output, its two protocol pipes, and a handle on the process.
const FILES_PER_CHILD: u64 = 5;

#[derive(Clone, Copy)]
enum Hazard {
    Network,
    Temporary,
    Container,
}

/// The nearest place that exists, since nothing may have been run yet.
fn nearest(path: &Path) -> Option<PathBuf> {
    path.ancestors().find_map(|place| place.canonicalize().ok())
}

pub(super) fn disks(config: &Config) -> Vec<Finding> {
    let elsewhere = match &config.store {
        StoreUrl::Sqlite(file) => Some(&**file).filter(|file| !file.starts_with(&config.data_dir)),
        StoreUrl::Redis(_) => None,
    };
    elsewhere.into_iter().chain([&*config.data_dir]).filter_map(disk).collect()
}

fn disk(path: &Path) -> Option<Finding> {
    let disk = rustix::fs::statvfs(nearest(path)?).ok()?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    let message = format!("{} is free for {}", Size(free), path.display());
    let fix = "make room on that disk, or lower `max_size` under [log] and the queues' `keep`";
    Some(match free {
        ..FULL_DISK => Finding::error("disk", message, fix),
        FULL_DISK..LOW_DISK => Finding::warning("disk", message, fix),
        _ => Finding::ok("disk", message),
    })
}

/// Whether a SQLite file is safe where it is.
pub(super) fn file_system(file: &Path) -> Option<Finding> {
    let (check, place) = ("file_system", nearest(file)?);
    let is_swept = ["/tmp", "/var/tmp", "/private/tmp"].iter().any(|folder| place.starts_with(folder));
    let hazard = hazard(&rustix::fs::statfs(&place).ok()?).or(is_swept.then_some(Hazard::Temporary));
    let message = |where_: &str| format!("{} is {where_}", file.display());
    Some(match hazard {
        Some(Hazard::Network) => Finding::error(
            check,
            message("on a network file system, where SQLite's locks and syncs cannot be relied on"),
            "put data_dir on a local disk; to share jobs between machines, use Redis",
        ),
        Some(Hazard::Temporary) => Finding::warning(
            check,
            message("in a temporary place, so a reboot or a clean-up deletes the jobs"),
            "put data_dir on a disk, such as under /var/lib",
        ),
        Some(Hazard::Container) => Finding::warning(
            check,
            message("in a container's own layer, so the jobs go when the container is replaced"),
            "mount a volume at data_dir",
        ),
        None => Finding::ok(check, message("on a local disk")),
    })
}

#[cfg(target_os = "linux")]
fn hazard(file_system: &rustix::fs::StatFs) -> Option<Hazard> {
    // The magic numbers of statfs(2).
    const NFS: u32 = 0x6969;
    const SMB: [u32; 3] = [0x517B, 0xFE53_4D42, 0xFF53_4D42];
    const CEPH: u32 = 0x00C3_6400;
    const PLAN_9: u32 = 0x0102_1997;
    const TMPFS: u32 = 0x0102_1994;
    const RAMFS: u32 = 0x8584_58F6;
    const OVERLAY: u32 = 0x794C_7630;
    match file_system.f_type as u32 {
        NFS | CEPH | PLAN_9 => Some(Hazard::Network),
        kind if SMB.contains(&kind) => Some(Hazard::Network),
        TMPFS | RAMFS => Some(Hazard::Temporary),
        OVERLAY => Some(Hazard::Container),
        _ => None,
    }
}

#[cfg(not(target_os = "linux"))]
fn hazard(file_system: &rustix::fs::StatFs) -> Option<Hazard> {
    let name: Vec<u8> = file_system.f_fstypename.iter().map(|&byte| byte as u8).take_while(|&byte| byte != 0).collect();
    match name.as_slice() {
        b"nfs" | b"smbfs" | b"afpfs" | b"webdav" => Some(Hazard::Network),
        b"tmpfs" => Some(Hazard::Temporary),
        b"unionfs" => Some(Hazard::Container),
        _ => None,
    }
}

/// A node raises its own limit to the hard one.
pub(super) fn open_files(config: &Config) -> Finding {
    let workers = config.pools.values().map(|pool| pool.max.or(pool.count).unwrap_or(1));
    let children: usize = workers.chain(config.processes.values().map(|process| process.count.unwrap_or(1))).sum();
    // A reload runs the new children beside the old.
    let needed = BASE_FILES + FILES_PER_CHILD * 2 * children as u64;
    let Some(limit) = getrlimit(Resource::Nofile).maximum else {
        return Finding::ok("open_files", "the node may open any number of files".into());
    };
    let message = format!("the node may open {limit} files, and can need {needed}");
    if limit >= needed {
        return Finding::ok("open_files", message);
    }
    let fix = "raise the hard limit: LimitNOFILE=65536 in the systemd unit, or --ulimit nofile=65536 for Docker";
    Finding::warning("open_files", message, fix)
}
