use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::ops::Deref;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use drover_core::{Invalid, check_name};

use super::expand::Lookup;

const PRIVATE: u32 = 0o700;

/// The folder of one node's own files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DataDir(PathBuf);

impl DataDir {
    pub(super) fn choose(name: &str, given: Option<&Path>, root: &Path, lookup: Lookup<'_>) -> Result<Self, Invalid> {
        check_name(name).map_err(|why| Invalid::new("name", why))?;
        if name.bytes().all(|byte| byte == b'.') {
            return Err(Invalid::new("name", "names a folder too, so it cannot be only dots"));
        }
        match given {
            Some(path) if path.as_os_str().is_empty() => Err(Invalid::new("data_dir", "is empty; name a folder")),
            Some(path) => Ok(Self(super::resolve(root, path))),
            None => {
                let chosen = lookup("XDG_STATE_HOME").ok().map(PathBuf::from).filter(|path| path.is_absolute());
                let state = chosen.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
                let homeless = || Invalid::new("data_dir", "is required, as this user has no home folder");
                Ok(Self(state.ok_or_else(homeless)?.join("drover").join(name)))
            }
        }
    }

    /// Where an application of this name keeps its files, if its config does not say.
    pub fn default_for(name: &str) -> Result<Self, Invalid> {
        Self::choose(name, None, Path::new("/"), super::ENVIRONMENT)
    }

    /// Makes the folder, private to its owner. One that already holds files may have other uses, and keeps its mode.
    pub fn create(&self) -> io::Result<()> {
        if let Some(parent) = self.parent() {
            fs::create_dir_all(parent)?;
        }
        DirBuilder::new().recursive(true).mode(PRIVATE).create(self)?;
        if fs::read_dir(self)?.next().is_none() {
            // A container's volume may belong to another user. Each file in the folder is private by itself.
            fs::set_permissions(self, Permissions::from_mode(PRIVATE)).ok();
        }
        Ok(())
    }

    pub fn sqlite_file(&self) -> PathBuf {
        self.join("jobs.db")
    }

    pub fn logs(&self) -> PathBuf {
        self.join("logs")
    }

    pub fn control_socket(&self) -> PathBuf {
        self.join("control.sock")
    }

    pub fn lock_file(&self) -> PathBuf {
        self.join("drover.lock")
    }

    pub fn pid_file(&self) -> PathBuf {
        self.join("drover.pid")
    }
}

impl Deref for DataDir {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for DataDir {
    fn as_ref(&self) -> &Path {
        self
    }
}
