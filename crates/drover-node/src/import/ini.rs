//! INI files as supervisord reads them, with the files that they include.

use std::path::{Path, PathBuf};

use drover_core::Invalid;

use super::{check_text, read, refusal};

pub(super) struct Section {
    pub title: String,
    /// The folder of its file.
    pub here: PathBuf,
    /// Those just above it.
    pub comments: Vec<String>,
    /// In order, with lower-case keys.
    pub settings: Vec<(String, String)>,
}

impl Section {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.trim())
    }
}

/// The sections of a file, and after them those of each file that it includes. Like supervisord, it goes no deeper.
/// With them come the patterns that matched no file.
pub(super) fn load(path: &Path) -> Result<(Vec<Section>, Vec<String>), Invalid> {
    let (mut sections, mut unmatched) = (parse(path)?, Vec::new());
    let Some(include) = sections.iter().position(|section| section.title == "include") else {
        return Ok((sections, unmatched));
    };
    let include = sections.remove(include);
    for pattern in include.get("files").unwrap_or_default().split_whitespace() {
        let here = glob::Pattern::escape(&include.here.to_string_lossy());
        let whole = Path::new(&here).join(pattern.replace("%(here)s", &here));
        let files: Vec<_> = glob::glob(&whole.to_string_lossy()).into_iter().flatten().flatten().collect();
        if files.is_empty() {
            unmatched.push(pattern.to_owned());
        }
        for file in files.iter().filter(|file| file.is_file() && file.canonicalize().ok() != path.canonicalize().ok()) {
            sections.extend(parse(file)?);
        }
    }
    Ok((sections, unmatched))
}

fn parse(path: &Path) -> Result<Vec<Section>, Invalid> {
    let here = std::path::absolute(path).ok().and_then(|file| Some(file.parent()?.to_owned())).unwrap_or_default();
    let (mut sections, mut comments) = (Vec::<Section>::new(), Vec::new());
    // That of the latest key, whose value goes on in each line that is indented further.
    let mut key_indent = usize::MAX;
    for (whole, number) in read(path)?.lines().zip(1..) {
        let fault = |why: &str| refusal(path, format!("line {number}: {why}"));
        let (line, indent) = (without_comment(whole).trim(), whole.len() - whole.trim_start().len());
        check_text(line).map_err(|why| fault(&why))?;
        if line.is_empty() {
            match whole.trim() {
                "" => comments.clear(),
                comment => comments.push(comment.trim_start_matches([';', '#']).trim().to_owned()),
            }
            continue;
        }
        let comments = std::mem::take(&mut comments);
        let settings = sections.last_mut().map(|section| &mut section.settings);
        if indent > key_indent {
            settings.into_iter().flat_map(|all| all.last_mut()).for_each(|(_, value)| *value += &format!("\n{line}"));
        } else if let Some((title, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            sections.push(Section {
                title: title.trim().to_owned(),
                here: here.clone(),
                comments,
                settings: Vec::new(),
            });
            key_indent = usize::MAX;
        } else {
            let settings = settings.ok_or_else(|| fault("this is in no section; is it a supervisord config?"))?;
            let (key, value) =
                line.split_once(['=', ':']).ok_or_else(|| fault("this is neither [section] nor key=value"))?;
            settings.push((key.trim().to_lowercase(), value.trim().to_owned()));
            key_indent = indent;
        }
    }
    Ok(sections)
}

/// A `;` or `#` starts a comment at the start of a line or after a space, even within quotes.
fn without_comment(line: &str) -> &str {
    let mut marks = line.match_indices([';', '#']).map(|(at, _)| &line[..at]);
    marks.find(|before| before.is_empty() || before.ends_with(char::is_whitespace)).unwrap_or(line)
}
