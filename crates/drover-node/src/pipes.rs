//! Reading children's pipes on the runtime that also runs the hot path.

use rustix::buffer::spare_capacity;
use tokio::net::unix::pipe;

/// After a read of this size the reader lets other tasks run, so that a flood holds up nobody.
pub(crate) const LARGE_READ: usize = 32 << 10;

/// Appends what is in the pipe at this moment. It asks the kernel, since the runtime may not have heard yet.
pub(crate) fn read_waiting(pipe: &pipe::Receiver, into: &mut Vec<u8>) {
    let waiting = rustix::io::ioctl_fionread(pipe).unwrap_or(0) as usize;
    let wanted = into.len() + waiting;
    into.reserve(waiting);
    while into.len() < wanted && rustix::io::read(pipe, spare_capacity(into)).is_ok_and(|length| length > 0) {}
}
