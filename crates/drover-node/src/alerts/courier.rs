//! A task for each channel, so that one which is slow or failing holds up nothing else.

use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::TaskTracker;

use super::alert::Alert;
use super::channel::{Channel, Outlook, Route};

const MOST_WAITING: usize = 5_000;
/// More than this many at once reach a person as one digest.
const FLOOD: usize = 5;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long an alert is tried on a server that is down, and on one that refuses it.
const PATIENCE: Duration = Duration::from_hours(6);
const PATIENCE_WHEN_REFUSED: Duration = Duration::from_mins(2);
const LONGEST_PAUSE_ASKED: Duration = Duration::from_mins(10);

/// Once it is dropped, what is waiting gets one more try.
pub(super) struct Courier {
    section: String,
    channel: watch::Sender<Channel>,
    alerts: mpsc::Sender<Alert>,
}

impl Courier {
    pub fn start(section: &str, channel: Channel, tasks: &TaskTracker) -> Self {
        let ((channel, channels), (alerts, waiting)) = (watch::channel(channel), mpsc::channel(MOST_WAITING));
        tasks.spawn(carry(section.to_owned(), channels, waiting));
        Self { section: section.to_owned(), channel, alerts }
    }

    pub fn kind(&self) -> &'static str {
        self.channel.borrow().kind()
    }

    /// What is waiting goes to the new address, so a reload that mends a channel loses nothing.
    pub fn redirect(&self, channel: Channel) {
        if *self.channel.borrow() != channel {
            self.channel.send_replace(channel);
        }
    }

    pub fn post(&self, alert: &Alert) {
        if self.alerts.try_send(alert.clone()).is_err() {
            let (section, kind) = (&self.section, self.kind());
            tracing::error!(
                "alert.{section} has {MOST_WAITING} alerts waiting for {kind}; dropped: {}",
                alert.headline("")
            );
        }
    }
}

async fn carry(section: String, mut channels: watch::Receiver<Channel>, mut waiting: mpsc::Receiver<Alert>) {
    while let Some(mut alert) = waiting.recv().await {
        let is_for_people = !matches!(channels.borrow().route, Route::Webhook(_));
        if is_for_people && waiting.len() >= FLOOD {
            let others: Vec<_> = std::iter::from_fn(|| waiting.try_recv().ok()).collect();
            alert = Alert::digest(alert, &others);
        }
        deliver(&section, &mut channels, &alert).await;
        let spacing = channels.borrow().spacing();
        if waiting.is_empty() {
            // Cut short when the courier is dropped, or it would hold up the node's end.
            let _ = timeout(spacing, channels.changed()).await;
        } else {
            sleep(spacing).await;
        }
    }
}

async fn deliver(section: &str, channels: &mut watch::Receiver<Channel>, alert: &Alert) {
    let (began, headline) = (Instant::now(), alert.headline(""));
    for tries in 1_u32.. {
        let channel = channels.borrow_and_update().clone();
        let way = format!("alert.{section} by {} to {}", channel.kind(), channel.target());
        let Err(failure) = channel.send(alert).await else {
            return tracing::info!("{way} was sent: {headline}");
        };
        let (patience, asked) = match failure.outlook {
            Outlook::Passing(asked) => (PATIENCE, asked),
            Outlook::Refused => (PATIENCE_WHEN_REFUSED, None),
            Outlook::Gone => (Duration::ZERO, None),
        };
        if began.elapsed() >= patience || channels.has_changed().is_err() {
            return tracing::error!("{way} has failed for good: {}. It said: {headline}", failure.reason);
        }
        if tries == 10_u32.pow(tries.ilog10()) {
            tracing::warn!(tries, "{way} failed and will be tried again: {}", failure.reason);
        }
        let backoff = Duration::from_secs(2_u64.saturating_pow(tries - 1)).min(LONGEST_PAUSE);
        let pause = backoff.max(channel.spacing()).max(asked.unwrap_or_default().min(LONGEST_PAUSE_ASKED));
        let _ = timeout(pause, channels.changed()).await;
    }
}
