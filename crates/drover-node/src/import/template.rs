//! A supervisord value, with the `%(name)s` expressions in it that only a running process can fill in.

use std::collections::BTreeMap;

use drover_core::limits::excerpt;

use super::draft::quoted;

/// While a value is split into words, private characters from here on stand for what must not be split or read.
const FIRST_STAND_IN: u32 = 0xF_0000;

#[derive(Clone, PartialEq)]
enum Piece {
    Text(String),
    Variable(String),
    /// The process's number: its `printf` flags and width, and the number of the first.
    Number(String, u32),
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Template(Vec<Piece>);

/// What expressions stand for in one section.
#[derive(Default)]
pub(super) struct Names {
    pub known: BTreeMap<String, String>,
    /// The first `process_num`, if the section has several processes.
    pub numbered_from: Option<u32>,
}

impl Names {
    pub fn expand(&self, text: &str) -> Result<Template, String> {
        let (mut template, mut rest) = (Template::default(), text);
        while let Some((before, after)) = rest.split_once('%') {
            template.push(Piece::Text(before.into()));
            let malformed = || format!("{} has a bare %; a percent sign is written %%", excerpt(text));
            let (piece, after) = match after.strip_prefix('%') {
                Some(after) => (Piece::Text("%".into()), after),
                None => {
                    let (name, format) =
                        after.strip_prefix('(').and_then(|it| it.split_once(')')).ok_or_else(malformed)?;
                    let kind = format.trim_start_matches(|digit: char| digit.is_ascii_digit());
                    let after = kind.strip_prefix(['s', 'd', 'i']).ok_or_else(malformed)?;
                    (self.piece(name, &format[..format.len() - kind.len()], !kind.starts_with('s'))?, after)
                }
            };
            template.push(piece);
            rest = after;
        }
        template.push(Piece::Text(rest.into()));
        Ok(template)
    }

    fn piece(&self, name: &str, width: &str, is_number: bool) -> Result<Piece, String> {
        let is_zero_padded = is_number && width.starts_with('0');
        let width = usize::from(width.parse::<u8>().unwrap_or(0));
        match (self.numbered_from, self.known.get(name), name.strip_prefix("ENV_")) {
            (Some(first), ..) if name == "process_num" => {
                let flags = format!("{}{width}", if is_zero_padded { "0" } else { "" });
                Ok(Piece::Number(if width > 1 { flags } else { String::new() }, first))
            }
            (_, Some(text), _) if is_zero_padded => Ok(Piece::Text(format!("{text:0>width$}"))),
            (_, Some(text), _) => Ok(Piece::Text(format!("{text:>width$}"))),
            (_, _, Some(variable)) if is_variable_name(variable) => Ok(Piece::Variable(variable.into())),
            _ => Err(format!("supervisord has no expression named {}", excerpt(name))),
        }
    }
}

pub(super) fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

impl Template {
    fn push(&mut self, piece: Piece) {
        match (self.0.last_mut(), piece) {
            (_, Piece::Text(text)) if text.is_empty() => {}
            (Some(Piece::Text(last)), Piece::Text(text)) => last.push_str(&text),
            (_, piece) => self.0.push(piece),
        }
    }

    /// `None` if it has anything left to fill in.
    pub fn text(&self) -> Option<&str> {
        match self.0.as_slice() {
            [] => Some(""),
            [Piece::Text(text)] => Some(text),
            _ => None,
        }
    }

    pub fn is_numbered(&self) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Number(..)))
    }

    /// Whether it is a word that a command in one string can have without quotes.
    pub fn is_plain(&self) -> bool {
        let is_plain = |letter: char| letter.is_alphanumeric() || "_-=+/.,:@%".contains(letter);
        let is_plain = |piece: &Piece| if let Piece::Text(text) = piece { text.chars().all(is_plain) } else { true };
        !self.0.is_empty() && self.0.iter().all(is_plain)
    }

    /// As a string of `drover.toml`. That cannot hold the process's number.
    pub fn for_config(&self) -> String {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => text.replace('$', "$$"),
            Piece::Variable(name) => format!("${{{name}}}"),
            Piece::Number(_, first) => first.to_string(),
        };
        self.text().map_or_else(|| self.0.iter().map(piece).collect(), super::draft::escaped)
    }

    /// As one word for a shell that Drover has started.
    pub fn for_shell(&self) -> String {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) if self.is_plain() => text.clone(),
            Piece::Text(text) => quoted(text),
            Piece::Variable(name) => format!("\"${name}\""),
            Piece::Number(format, first) => {
                let index = if *first == 0 { "$DROVER_INDEX".into() } else { format!("$((DROVER_INDEX + {first}))") };
                if format.is_empty() { format!("\"{index}\"") } else { format!("\"$(printf %{format}d {index})\"") }
            }
        };
        if self.0.is_empty() { "''".into() } else { self.0.iter().map(piece).collect() }
    }

    /// Splits it as supervisord splits a command: by spaces and quotes, with no comments and no meaning for `$`.
    pub fn words(&self) -> Option<Vec<Self>> {
        self.split(shlex::split)
    }

    /// Splits `A="1,2",B=3` into names and values.
    pub fn pairs(&self) -> Option<Vec<(String, Self)>> {
        let parts = self.split(|text| {
            let (mut parts, mut rest) = (Vec::new(), text.trim());
            while !rest.is_empty() {
                let (name, value) = rest.split_once('=').map(|(name, value)| (name.trim(), value.trim_start()))?;
                let (value, after) = match value.chars().next().filter(|first| ['"', '\''].contains(first)) {
                    Some(quote) => value[1..].split_once(quote)?,
                    None => value.split_once(',').map_or((value, ""), |(value, after)| (value.trim_end(), after)),
                };
                parts.extend([name.to_owned(), value.to_owned()]);
                rest = after.trim_start_matches(|next: char| next == ',' || next.is_whitespace());
            }
            Some(parts)
        })?;
        let pair = |pair: &[Self]| Some((pair[0].text().filter(|name| !name.is_empty())?.to_owned(), pair[1].clone()));
        parts.chunks(2).map(pair).collect()
    }

    fn split(&self, split: impl Fn(&str) -> Option<Vec<String>>) -> Option<Vec<Self>> {
        let (mut hidden, mut text) = (Vec::new(), String::new());
        let mut hide = |piece| {
            hidden.push(piece);
            char::from_u32(FIRST_STAND_IN + hidden.len() as u32 - 1).unwrap_or_default()
        };
        for piece in &self.0 {
            match piece {
                Piece::Text(part) => text.extend(part.chars().map(|letter| match letter {
                    '#' | '$' | '`' | '\u{f0000}'.. => hide(Piece::Text(letter.into())),
                    _ => letter,
                })),
                other => text.push(hide(other.clone())),
            }
        }
        let restore = |part: String| {
            let mut template = Self::default();
            for letter in part.chars() {
                let piece = u32::from(letter).checked_sub(FIRST_STAND_IN).and_then(|index| hidden.get(index as usize));
                template.push(piece.cloned().unwrap_or_else(|| Piece::Text(letter.into())));
            }
            template
        };
        Some(split(&text)?.into_iter().map(restore).collect())
    }
}
