use std::fmt;

/// Input that was refused: where it is, and what is wrong with it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Invalid {
    /// A path such as `jobs[3].priority`; empty when the whole input is meant.
    pub field: String,
    pub message: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }

    /// The same fault, seen from the value that contains the field.
    #[must_use]
    pub fn within(mut self, outer: impl fmt::Display) -> Self {
        let dot = if self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
        self.field = format!("{outer}{dot}{}", self.field);
        self
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.field.as_str() {
            "" => f.write_str(&self.message),
            field => write!(f, "{field}: {}", self.message),
        }
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.chars().take(64).collect::<String>().to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| {
            let bonus = if word.len() > 3 && candidate.contains(&word) { 0.5 } else { 0.0 };
            (strsim::jaro_winkler(&word, candidate) + bonus, candidate)
        })
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Adds the nearest valid spelling to serde's "unknown field" and "unknown variant" messages.
pub fn suggest_spelling(message: &str) -> String {
    let suggestion = message.starts_with("unknown ").then(|| {
        let (unknown, expected) = message.rsplit_once("`, expected ")?;
        let word = unknown.split_once('`')?.1;
        let best = nearest(word, expected.split('`').skip(1).step_by(2))?;
        Some(format!("{unknown}`; did you mean `{best}`?"))
    });
    suggestion.flatten().unwrap_or_else(|| message.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_miss_gets_a_suggestion_and_a_far_one_keeps_the_list() {
        let message = |word| format!("unknown field `{word}`, expected one of `delay`, `max_retries`, `run_at`");
        assert_eq!(suggest_spelling(&message("runAt")), "unknown field `runAt`; did you mean `run_at`?");
        assert_eq!(suggest_spelling(&message("retries")), "unknown field `retries`; did you mean `max_retries`?");
        assert_eq!(suggest_spelling(&message("colour")), message("colour"));
    }

    #[test]
    fn paths_nest() {
        let invalid = Invalid::new("priority", "too low").within("[3]").within("jobs");
        assert_eq!(invalid.to_string(), "jobs[3].priority: too low");
    }
}
