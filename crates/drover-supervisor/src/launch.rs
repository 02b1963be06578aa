//! What to run, where and as whom.

use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{Access, access};
use rustix::process::geteuid;
use uzers::os::unix::UserExt;

/// A command line and its surroundings.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub program: String,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    /// Changes to the inherited environment, in order. `None` removes a variable.
    pub environment: Vec<(OsString, Option<OsString>)>,
    pub account: Option<Account>,
}

/// Why a [`Launch`] cannot work.
#[derive(Debug, thiserror::Error)]
pub enum Unlaunchable {
    #[error("`{program}` is not an executable file {place}; install it, make it executable or give its full path")]
    Program { program: String, place: String },
    #[error("the folder {} cannot be entered: {cause}", folder.display())]
    Folder { folder: PathBuf, cause: io::Error },
    #[error("there is no user `{0}` on this machine; create it or name another")]
    UnknownUser(String),
    #[error("the user `{user}` cannot be assumed: {cause}; run Drover as root, or leave `user` out")]
    User { user: String, cause: io::Error },
}

impl Launch {
    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.environment.push((name.into(), Some(value.into())));
    }

    /// Finds what would stop the command from starting, without running it.
    pub fn check(&self) -> Result<(), Unlaunchable> {
        if let Some(account) = &self.account {
            self.try_access(Path::new("/"))
                .map_err(|cause| Unlaunchable::User { user: account.name.clone(), cause })?;
        }
        self.try_access(&self.folder.join("."))
            .map_err(|cause| Unlaunchable::Folder { folder: self.folder.clone(), cause })?;
        let found = which::which_in(&self.program, self.search_path(), &self.folder);
        if found.is_ok_and(|file| self.try_access(&file).is_ok()) {
            return Ok(());
        }
        let place = match Path::new(&self.program) {
            path if path.is_absolute() => "for its user".to_owned(),
            _ if self.program.contains('/') => format!("in {}", self.folder.display()),
            _ => "on the PATH".to_owned(),
        };
        Err(Unlaunchable::Program { program: self.program.clone(), place })
    }

    fn search_path(&self) -> Option<OsString> {
        match self.environment.iter().rfind(|(name, _)| name == "PATH") {
            Some((_, value)) => value.clone(),
            None => std::env::var_os("PATH"),
        }
    }

    /// Whether the launch's user may execute or enter `path`. Only a process that has become that user can tell.
    fn try_access(&self, path: &Path) -> io::Result<()> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        let Some(account) = self.account.clone() else {
            return Ok(access(&path, Access::EXEC_OK)?);
        };
        let mut probe = Command::new("/");
        // SAFETY: only system calls are made between fork and exit, on values made beforehand.
        unsafe {
            probe.pre_exec(move || {
                account.assume()?;
                access(path.as_c_str(), Access::EXEC_OK)?;
                libc::_exit(0)
            });
        }
        probe.status().map(drop)
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // Shells trust an inherited PWD, which would name the node's folder.
        command.args(&self.arguments).current_dir(&self.folder).env("PWD", &self.folder);
        if let Some(account) = self.account.clone() {
            command.env("HOME", &account.home).env("USER", &account.name).env("LOGNAME", &account.name);
            // SAFETY: `assume` makes only system calls.
            unsafe { command.pre_exec(move || account.assume()) };
        }
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}

/// A user of this machine, with their groups.
#[derive(Clone, Debug)]
pub struct Account {
    name: String,
    home: PathBuf,
    uid: libc::uid_t,
    gid: libc::gid_t,
    groups: Vec<libc::gid_t>,
}

impl Account {
    /// Looks a user up by name or number.
    pub fn find(name: &str) -> Result<Self, Unlaunchable> {
        let user = uzers::get_user_by_name(OsStr::new(name))
            .or_else(|| uzers::get_user_by_uid(name.parse().ok()?))
            .ok_or_else(|| Unlaunchable::UnknownUser(name.to_owned()))?;
        let gid = user.primary_group_id();
        Ok(Self {
            name: user.name().to_string_lossy().into_owned(),
            home: user.home_dir().to_owned(),
            uid: user.uid(),
            gid,
            groups: user.groups().unwrap_or_default().iter().map(uzers::Group::gid).collect(),
        })
    }

    /// Runs between fork and exec, so it must not allocate.
    fn assume(&self) -> io::Result<()> {
        if geteuid().as_raw() == self.uid {
            return Ok(());
        }
        // SAFETY: the pointer and the length describe `groups`, which outlives the call.
        let assumed = unsafe {
            libc::setgroups(self.groups.len() as _, self.groups.as_ptr()) == 0
                && libc::setgid(self.gid) == 0
                && libc::setuid(self.uid) == 0
        };
        if assumed { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}
