//! Reading the log's end, and following it across files.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::files::Part;
use super::line::name_in;

const DEFAULT_LINES: usize = 100;
const BLOCK: u64 = 256 << 10;

/// One answer holds about this much at most.
const PAGE_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LogQuery {
    /// Only the lines of this pool or process; `drover` for the node's own.
    pub name: Option<String>,
    /// How many of the last lines, when there is no cursor.
    pub lines: Option<usize>,
    /// From an earlier page: gives what has been written since.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LogPage {
    pub lines: Vec<String>,
    pub cursor: String,
}

/// Blocks on the disk.
pub fn read(folder: &Path, query: &LogQuery) -> io::Result<LogPage> {
    let parts = Part::all_in(folder)?;
    let mut page = Page { name: query.name.as_deref(), lines: Vec::new(), bytes: 0 };
    let (part, offset) = match &query.cursor {
        Some(cursor) => page.fill_since(folder, parts, parse_cursor(cursor)?)?,
        None => page.fill_with_last(folder, &parts, query.lines.unwrap_or(DEFAULT_LINES))?,
    };
    Ok(LogPage { lines: page.lines, cursor: format!("{}:{offset}", part.file_name()) })
}

type Position = (Part, u64);

fn parse_cursor(cursor: &str) -> io::Result<Position> {
    let position = cursor.split_once(':').and_then(|(file, offset)| Some((Part::parse(file)?, offset.parse().ok()?)));
    position.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "the cursor is not one that a log page gave"))
}

/// Nothing for a file that rotation has just removed.
fn open(folder: &Path, part: &Part) -> io::Result<Option<File>> {
    match File::open(folder.join(part.file_name())) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => file.map(Some),
    }
}

struct Page<'a> {
    name: Option<&'a str>,
    lines: Vec<String>,
    bytes: usize,
}

impl Page<'_> {
    fn offer(&mut self, line: &[u8]) {
        let line = String::from_utf8_lossy(line);
        let is_wanted = |wanted: &str| {
            let bare = wanted.strip_prefix("pool.").or(wanted.strip_prefix("process."));
            name_in(&line).is_some_and(|name| name == wanted || Some(name) == bare)
        };
        if self.name.is_none_or(is_wanted) {
            self.bytes += line.len();
            self.lines.push(line.trim_end_matches('\n').to_owned());
        }
    }

    fn fill_since(&mut self, folder: &Path, parts: Vec<Part>, mut position: Position) -> io::Result<Position> {
        let mut line = Vec::new();
        for part in parts {
            if part > position.0 {
                position = (part.clone(), 0);
            }
            let Some(file) = open(folder, &part)?.filter(|_| part == position.0) else { continue };
            let mut file = BufReader::new(file);
            file.seek(SeekFrom::Start(position.1))?;
            while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                position.1 += line.len() as u64;
                self.offer(&line);
                line.clear();
                if self.bytes >= PAGE_BYTES {
                    return Ok(position);
                }
            }
            line.clear();
        }
        Ok(position)
    }

    fn fill_with_last(&mut self, folder: &Path, parts: &[Part], count: usize) -> io::Result<Position> {
        let mut end = None;
        for part in parts.iter().rev() {
            let Some(file) = open(folder, part)? else { continue };
            let length = self.fill_backwards(&file, count)?;
            end.get_or_insert((part.clone(), length));
            if self.has(count) {
                break;
            }
        }
        self.lines.reverse();
        Ok(end.unwrap_or_default())
    }

    /// Returns where the file's last whole line ends.
    fn fill_backwards(&mut self, file: &File, count: usize) -> io::Result<u64> {
        let mut end = file.metadata()?.len();
        let mut start = end;
        // The start of each block is the end of a line that begins in the block before.
        let mut torn = Vec::new();
        while start > 0 {
            let mut block = vec![0; start.min(BLOCK) as usize];
            start -= block.len() as u64;
            file.read_exact_at(&mut block, start)?;
            block.append(&mut torn);
            let mut lines = block.split_inclusive(|byte| *byte == b'\n');
            if start > 0 {
                torn = lines.next().unwrap_or_default().to_vec();
            }
            for line in lines.rev() {
                if !line.ends_with(b"\n") {
                    end -= line.len() as u64;
                } else if self.has(count) {
                    return Ok(end);
                } else {
                    self.offer(line);
                }
            }
        }
        Ok(end)
    }

    fn has(&self, count: usize) -> bool {
        self.lines.len() >= count || self.bytes >= PAGE_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_is_read_and_then_followed_across_files() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        let page = |lines, cursor| {
            read(folder.path(), &LogQuery { name: Some("pool.php".into()), lines: Some(lines), cursor }).unwrap()
        };
        let before_any_file = page(5, None).cursor;
        let many: String = (0..50_000).map(|n| format!("T out   php[0] {n}\nT info  drover other\n")).collect();
        write("drover-2030-01-01.log", &many);
        write("drover-2030-01-01_001.log", "T out   php[1] last\nT out   php[1] unfini");

        let end = page(40_001, None);
        let expected = (10_000..50_000).map(|n| format!("T out   php[0] {n}")).chain(["T out   php[1] last".into()]);
        assert!(end.lines.into_iter().eq(expected));
        assert_eq!(page(0, None).cursor, end.cursor);
        assert_eq!(page(0, Some(before_any_file)).lines.len(), 50_001);

        write("drover-2030-01-01_001.log", "T out   php[1] last\nT out   php[1] unfinished\n");
        write("drover-2030-01-02.log", "T out   php[0] next day\n");
        let since = page(0, Some(end.cursor));
        assert_eq!(since.lines, ["T out   php[1] unfinished", "T out   php[0] next day"]);
        assert!(page(0, Some(since.cursor)).lines.is_empty());
    }
}
