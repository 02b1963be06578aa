use std::io::{self, ErrorKind, Write};
use std::{fmt, fs};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use subtle::ConstantTimeEq;

use super::{Config, DataDir, Secret};

/// What a token lets its bearer do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Admin,
    Read,
    /// Push, and follow a job or a batch by its id.
    Push,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Admin, Self::Read, Self::Push];
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["admin", "read", "push"][*self as usize])
    }
}

/// A token for every role: the configured one, or else a random one that is kept in the data folder.
#[derive(Debug, Clone)]
pub struct Tokens([Secret; 3]);

impl Tokens {
    /// Makes the tokens that are neither configured nor kept yet.
    pub fn load(config: &Config) -> io::Result<Self> {
        let [admin, read, push] =
            Role::ALL.map(|role| config.http.token(role).cloned().map_or_else(|| kept(&config.data_dir, role), Ok));
        Ok(Self([admin?, read?, push?]))
    }

    pub fn of(&self, role: Role) -> &Secret {
        &self.0[role as usize]
    }

    pub fn role_of(&self, presented: &[u8]) -> Option<Role> {
        Role::ALL.into_iter().find(|role| self.of(*role).expose().as_bytes().ct_eq(presented).into())
    }
}

fn kept(folder: &DataDir, role: Role) -> io::Result<Secret> {
    let path = folder.join(format!("{role}.token"));
    if !path.try_exists()? {
        folder.create()?;
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(io::Error::other)?;
        // Written whole and never replaced, so that commands which race agree on the token.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{role}_{}", URL_SAFE_NO_PAD.encode(random))?;
        file.as_file().sync_all()?;
        if let Err(refused) = file.persist_noclobber(&path)
            && refused.error.kind() != ErrorKind::AlreadyExists
        {
            return Err(refused.error);
        }
    }
    Secret::new(&fs::read_to_string(&path)?)
        .map_err(|_| io::Error::other(format!("{} holds no token; delete it to get a new one", path.display())))
}
