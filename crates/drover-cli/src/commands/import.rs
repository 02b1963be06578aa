//! `import`: taking over from what Drover replaces.

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use drover_node::import::{self, CrontabOptions, Imported};
use rustix::fs::{FileType, fstat};

use super::init::name_for;
use crate::cli::Globals;
use crate::terminal::{note, say};

#[derive(Subcommand)]
pub enum ImportCommand {
    /// Print the config that does what a crontab does
    Crontab {
        /// The crontab; - is standard input
        file: PathBuf,
        /// Whether a user's name comes before each command, as in /etc/crontab [default: told from the file]
        #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        users: Option<bool>,
    },
    /// Print the config that does what a supervisord config does, with the files that it includes
    Supervisord {
        /// The config; - is standard input
        file: PathBuf,
    },
    /// Add the jobs that `drover export` printed, each as it was
    Jobs {
        /// The export; - is standard input
        file: PathBuf,
    },
}

impl ImportCommand {
    pub async fn execute(self, globals: &Globals) -> Result<()> {
        match self {
            Self::Crontab { file, users } => {
                print(import::crontab(&file, CrontabOptions { has_users: users })?, globals)
            }
            Self::Supervisord { file } => print(import::supervisord(&file)?, globals),
            Self::Jobs { file } => super::transfer::import(&file, globals).await,
        }
    }
}

/// A whole config, unless it is being added to a file, which then has its `name` already.
fn print(mut imported: Imported, globals: &Globals) -> Result<()> {
    let is_appended = fstat(std::io::stdout())
        .is_ok_and(|output| FileType::from_raw_mode(output.st_mode).is_file() && output.st_size > 0);
    let head =
        if is_appended { String::new() } else { format!("name = \"{}\"\n", name_for(&std::env::current_dir()?)) };
    imported.config = format!("{head}\n{}", imported.config);
    globals.show(&imported, |Imported { config, notes }| {
        say(config.trim_end())?;
        if !notes.is_empty() {
            note(format_args!("the config has {} NOTE(s) on what differs; read them before you run it", notes.len()));
        }
        Ok(())
    })
}
