//! Taking turns among the lines that a pool serves.

use super::line::Line;

/// Remembers whose turn is next.
#[derive(Default)]
pub(super) struct Rotation {
    next: usize,
}

impl Rotation {
    /// The next of the `served` lines that is `eligible`; with `strict`, always the first.
    pub fn pick(
        &mut self,
        lines: &[Line],
        served: &[usize],
        strict: bool,
        eligible: impl Fn(&Line) -> bool,
    ) -> Option<usize> {
        let first = if strict { 0 } else { self.next };
        let mut positions = (first..first + served.len()).map(|position| position % served.len());
        let position = positions.find(|position| eligible(&lines[served[*position]]))?;
        self.next = position + 1;
        Some(served[position])
    }
}
