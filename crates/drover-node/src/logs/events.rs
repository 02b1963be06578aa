//! Turns `tracing` events into lines. The fields `name` and `index` say which child an event is about.

use std::fmt;

use drover_core::Time;
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Metadata, Subscriber, span};

use super::{Level, Line, Log};

pub(super) struct Events(pub &'static Log);

fn level_of(metadata: &Metadata<'_>) -> (Level, &'static str) {
    match *metadata.level() {
        tracing::Level::ERROR => (Level::Error, "error"),
        tracing::Level::WARN => (Level::Warn, "warn"),
        tracing::Level::INFO => (Level::Info, "info"),
        _ => (Level::Debug, "debug"),
    }
}

impl Subscriber for Events {
    /// Libraries are left out: their events may quote a URL or a header that holds a secret.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event()
            && metadata.target().starts_with("drover")
            && level_of(metadata).0 <= self.0.settings.read().level
    }

    fn event(&self, event: &Event<'_>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let [name, index, message] = ["name", "index", "message"].map(|key| fields.0.remove(key).unwrap_or_default());
        let line = Line {
            time: &Time::now().to_string(),
            level: level_of(event.metadata()).1,
            name: name.as_str().unwrap_or("drover"),
            index: index.as_u64(),
            message: message.as_str().unwrap_or_default(),
            fields: &fields.0,
        };
        let mut bytes = Vec::new();
        line.write(self.0.settings.read().format, &mut bytes);
        self.0.spool.add(&bytes);
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Fields {
    fn set(&mut self, field: &Field, value: impl Into<Value>) {
        self.0.insert(field.name().to_owned(), value.into());
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field, value);
    }
}
