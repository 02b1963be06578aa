//! The log's files: one a day, more when they grow, and the oldest removed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use drover_core::Time;

use super::LogSettings;

/// A file holds this share of `max_size` at most, so that making room never costs much of the log.
const FILES_IN_CAP: u64 = 8;

/// Names a file. The order is the order of writing.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part {
    day: String,
    number: u64,
}

impl Part {
    pub fn parse(file_name: &str) -> Option<Self> {
        let stem = file_name.strip_prefix("drover-")?.strip_suffix(".log")?;
        let (day, number) = stem.split_once('_').unwrap_or((stem, "0"));
        let part = Self { day: day.to_owned(), number: number.parse().ok()? };
        let is_day = day.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        (is_day && part.file_name() == file_name).then_some(part)
    }

    pub fn file_name(&self) -> String {
        match self.number {
            0 => format!("drover-{}.log", self.day),
            number => format!("drover-{}_{number:03}.log", self.day),
        }
    }

    /// Oldest first.
    pub fn all_in(folder: &Path) -> io::Result<Vec<Self>> {
        let entries = match fs::read_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut parts: Vec<_> = entries.filter_map(|entry| Self::parse(entry.ok()?.file_name().to_str()?)).collect();
        parts.sort();
        Ok(parts)
    }
}

pub(super) struct Files {
    folder: PathBuf,
    part: Part,
    file: Option<File>,
}

impl Files {
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(&folder)?;
        Ok(Self { part: Part::all_in(&folder)?.pop().unwrap_or_default(), folder, file: None })
    }

    pub fn append(&mut self, mut lines: &[u8], now: Time, settings: &LogSettings) -> io::Result<()> {
        let today = &now.to_string()[.."2030-01-31".len()];
        if *today > *self.part.day {
            self.turn_to(Part { day: today.to_owned(), number: 0 });
        }
        while !lines.is_empty() {
            let file = match &mut self.file {
                Some(file) => file,
                None => self.file.insert(self.create(now, settings)?),
            };
            let facts = file.metadata()?;
            let room = (settings.max_size.0 / FILES_IN_CAP).saturating_sub(facts.len());
            // An operator may have deleted the file to free the disk.
            let length = if facts.nlink() == 0 { 0 } else { fitting(lines, room as usize, facts.len() == 0) };
            file.write_all(&lines[..length])?;
            lines = &lines[length..];
            if !lines.is_empty() {
                self.turn_to(Part { number: self.part.number + 1, ..self.part.clone() });
            }
        }
        Ok(())
    }

    fn turn_to(&mut self, part: Part) {
        (self.part, self.file) = (part, None);
    }

    fn create(&self, now: Time, settings: &LogSettings) -> io::Result<File> {
        fs::create_dir_all(&self.folder)?;
        let mut total = settings.max_size.0 / FILES_IN_CAP;
        for older in Part::all_in(&self.folder)?.iter().rev().filter(|part| **part != self.part) {
            let path = self.folder.join(older.file_name());
            let facts = fs::metadata(&path)?;
            total += facts.len();
            if total > settings.max_size.0 || now.since(facts.modified()?.into()) > settings.keep.0 {
                fs::remove_file(path)?;
            }
        }
        File::options().append(true).create(true).mode(0o600).open(self.folder.join(self.part.file_name()))
    }
}

/// The length of the whole lines that fit in `room`. An empty file takes one line, however long.
fn fitting(lines: &[u8], room: usize, is_empty: bool) -> usize {
    let is_end = |byte: &u8| *byte == b'\n';
    match lines[..room.min(lines.len())].iter().rposition(is_end) {
        Some(end) => end + 1,
        None if is_empty => lines.iter().position(is_end).map_or(lines.len(), |end| end + 1),
        None => 0,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use drover_core::Size;

    use super::*;

    const DAY: Duration = Duration::from_secs(86_400);

    fn contents(folder: &Path) -> Vec<String> {
        let read = |part: &Part| fs::read_to_string(folder.join(part.file_name())).unwrap();
        Part::all_in(folder).unwrap().iter().map(read).collect()
    }

    #[test]
    fn each_day_has_a_file_until_it_is_too_old() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("notes.log"), "not ours").unwrap();
        let (mut files, settings) = (Files::open(folder.path().into()).unwrap(), LogSettings::default());
        files.append(b"one\n", Time::now(), &settings).unwrap();
        files.append(b"two\n", Time::now() + DAY, &settings).unwrap();
        assert_eq!(contents(folder.path()), ["one\n", "two\n"]);
        files.append(b"three\n", Time::now() + 20 * DAY, &settings).unwrap();
        assert_eq!(contents(folder.path()), ["three\n"]);
        assert!(folder.path().join("notes.log").exists());
    }

    #[test]
    fn the_newest_whole_lines_stay_under_the_cap() {
        let folder = tempfile::tempdir().unwrap();
        let settings = LogSettings { max_size: Size(16_000), ..LogSettings::default() };
        let lines: String = (0..20_000).map(|number| format!("{number}\n")).collect();
        Files::open(folder.path().into()).unwrap().append(lines.as_bytes(), Time::now(), &settings).unwrap();
        let kept = contents(folder.path());
        assert!(kept.iter().all(|file| file.ends_with('\n')));
        assert!((12_000..=16_000).contains(&kept.concat().len()));
        assert!(lines.ends_with(&kept.concat()));
    }
}
