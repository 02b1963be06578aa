//! `[alert.X]`: telling people of trouble, and of its end.
//!
//! Trouble is first a [`Sighting`]. A [`book`] decides which sightings are worth an [`Alert`], and each channel's
//! [`courier`] delivers those in its own time. A node keeps its own book, in memory, of what it alone can see or cannot
//! ask the store about. What all nodes can see goes in a [`journal`] in the store, which one of them keeps at a time.

mod alert;
mod book;
mod channel;
mod chat;
mod courier;
mod deaths;
mod journal;
mod local;
mod losses;
mod mail;
mod settings;
mod sighting;
mod stalls;
mod survey;
mod watch;

use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::alert::{Alert, Origin};
use self::channel::Channel;
pub(crate) use self::local::{report_crash, report_missed_ticks};
pub use self::settings::AlertSettings;
pub(crate) use self::watch::watch;
use crate::config::Config;
use crate::operator::{Code, Refusal};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TrialOptions {
    /// The one `[alert.NAME]` to try.
    pub name: Option<String>,
}

/// How a test message fared on each channel.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    pub ok: bool,
    pub channels: Vec<ChannelTrial>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ChannelTrial {
    /// Of its `[alert.NAME]`.
    pub name: String,
    /// Its key there, such as `slack`.
    pub channel: String,
    /// The server, with nothing that may be secret.
    pub target: String,
    pub error: Option<String>,
}

impl Trial {
    /// Tries each channel once. `node` is the id and the URL of the node that asks, if one does.
    pub async fn run(config: &Config, node: Option<(&str, Option<&str>)>, name: Option<&str>) -> Result<Self, Refusal> {
        let origin = &node.map_or_else(|| Origin::of_machine(config), |(id, url)| Origin::new(config, id, url));
        let mut trials = Vec::new();
        for (section, settings) in config.alerts.iter().filter(|(section, _)| name.is_none_or(|name| name == *section))
        {
            trials.extend(settings.channels().into_iter().map(|channel| ChannelTrial::run(section, channel, origin)));
        }
        if trials.is_empty() {
            let why = format!("the config in force has no [alert.{}]; add one, and reload", name.unwrap_or("NAME"));
            return Err(Refusal::new(Code::NotFound, why));
        }
        let channels = join_all(trials).await;
        Ok(Self { ok: channels.iter().all(|channel| channel.error.is_none()), channels })
    }
}

impl ChannelTrial {
    async fn run(name: &str, channel: Channel, origin: &Origin) -> Self {
        let error = channel.send(&Alert::test(name, origin)).await.err().map(|failure| failure.reason);
        Self { name: name.to_owned(), channel: channel.kind().into(), target: channel.target(), error }
    }
}
