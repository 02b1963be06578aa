use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use drover_core::check_name;
use drover_node::config::DataDir;
use include_dir::{Dir, DirEntry, include_dir};
use jiff::tz::TimeZone;
use serde_json::json;

use crate::cli::Globals;
use crate::node::hints;

const SDK_FOLDER: &str = "drover-sdk";
static PHP_SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/sdk/php/src");

#[derive(Args)]
pub struct Init {
    /// The language of the worker and the producer
    #[arg(long, value_enum, default_value = "php")]
    lang: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Php,
}

type Files = Vec<(PathBuf, Vec<u8>)>;

impl Init {
    pub fn execute(self, globals: &Globals) -> Result<()> {
        let config = std::path::absolute(globals.config())?;
        let (folder, config) = config.parent().zip(config.file_name()).context("-c must name a file")?;
        let config = config.to_string_lossy();
        let files = match self.lang {
            Language::Php => php_files(folder, &config)?,
        };
        let mut names: Vec<_> = files.iter().filter_map(|(path, _)| path.iter().next()?.to_str()).collect();
        names.dedup();
        if let Some(taken) = names.iter().map(|name| folder.join(name)).find(|path| path.symlink_metadata().is_ok()) {
            bail!("{} already exists, so nothing was written; move it away, or use another folder", taken.display());
        }
        for (path, content) in &files {
            let path = folder.join(path);
            write_new(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
        }
        let next = format!("Next:\n  {} run\nand in another terminal:\n  php producer.php", hints::program());
        globals.report(&json!({ "created": names }), format_args!("Created {}.\n{next}", names.join(", ")))
    }
}

fn write_new(path: &Path, content: &[u8]) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)?.write_all(content)
}

fn php_files(folder: &Path, config: &str) -> Result<Files> {
    let in_php_string = |text: &str| text.replace('\\', r"\\").replace('\'', r"\'");
    let settings = include_str!("../../templates/php/drover.toml")
        .replace("{{name}}", &name_for(folder))
        .replace("{{timezone}}", TimeZone::system().iana_name().unwrap_or("UTC"));
    let producer = include_str!("../../templates/php/producer.php")
        .replace("{{program}}", &in_php_string(&std::env::current_exe()?.to_string_lossy()))
        .replace("{{config}}", &in_php_string(config));
    let sdk = Path::new(SDK_FOLDER);
    let mut files: Files = vec![
        (config.into(), settings.into()),
        ("worker.php".into(), include_str!("../../templates/php/worker.php").into()),
        ("producer.php".into(), producer.into()),
        (sdk.join("autoload.php"), include_str!("../../sdk/php/autoload.php").into()),
        (sdk.join("composer.json"), include_str!("../../sdk/php/composer.json").into()),
    ];
    add_all(&PHP_SDK, &sdk.join("src"), &mut files);
    Ok(files)
}

fn add_all(embedded: &Dir<'_>, target: &Path, files: &mut Files) {
    for entry in embedded.entries() {
        match entry {
            DirEntry::Dir(inner) => add_all(inner, target, files),
            DirEntry::File(file) => files.push((target.join(file.path()), file.contents().into())),
        }
    }
}

/// The folder's name, with a number if another application has it: two of one name would run each other's jobs.
pub(super) fn name_for(folder: &Path) -> String {
    let own = folder.file_name().unwrap_or_default().to_string_lossy();
    let usable: String =
        own.chars().map(|c| if check_name(&c.to_string()).is_ok() { c } else { '-' }).take(48).collect();
    let base = Some(usable.trim_matches(['-', '.'])).filter(|name| !name.is_empty()).unwrap_or("app");
    let mut name = base.to_owned();
    for number in 2.. {
        if !DataDir::default_for(&name).is_ok_and(|data_dir| data_dir.exists()) {
            break;
        }
        name = format!("{base}-{number}");
    }
    name
}
