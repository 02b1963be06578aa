//! Unix sockets at paths of any length.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::os::unix::net::{self, SocketAddr};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};

pub async fn connect(path: &Path) -> io::Result<UnixStream> {
    let (short, _link) = shorten(path)?;
    UnixStream::connect(short).await
}

/// A listening socket, whose file goes when it does.
pub(crate) struct SocketFile {
    pub listener: UnixListener,
    path: PathBuf,
}

impl SocketFile {
    /// Takes the place of a socket that a dead process left behind, and of nothing else.
    pub fn bind(path: &Path, mode: u32) -> io::Result<Self> {
        let (short, _link) = shorten(path)?;
        let is_socket = fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket());
        if is_socket
            && net::UnixStream::connect(&short).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
        {
            fs::remove_file(path)?;
        }
        let socket = Self { listener: UnixListener::bind(short)?, path: path.to_owned() };
        fs::set_permissions(path, Permissions::from_mode(mode))?;
        Ok(socket)
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

/// A socket's address holds about 100 bytes, so a longer path goes through a short-lived link to its folder.
fn shorten(path: &Path) -> io::Result<(PathBuf, Option<TempDir>)> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if SocketAddr::from_pathname(path).is_err() => {
            // Not $TMPDIR, which may be long itself.
            let holder = tempfile::tempdir_in("/tmp")?;
            let link = holder.path().join("d");
            symlink(std::path::absolute(folder)?, &link)?;
            Ok((link.join(name), Some(holder)))
        }
        _ => Ok((path.to_owned(), None)),
    }
}
