use std::fmt::Display;

/// Logs lasting trouble once, and again when it has passed.
#[derive(Default)]
pub(crate) struct Complaint {
    made: bool,
}

impl Complaint {
    pub fn note<T, E: Display>(&mut self, activity: impl Display, result: &Result<T, E>) {
        match (std::mem::replace(&mut self.made, result.is_err()), result) {
            (false, Err(error)) => tracing::warn!("{activity} is held up: {error}"),
            (true, Ok(_)) => tracing::info!("{activity} has resumed"),
            _ => {}
        }
    }
}
