//! `[process.X]`: one long-running child's life, from its start to its end.

mod settings;
pub(crate) mod singleton;

use std::collections::HashMap;
use std::time::Duration;

use drover_core::Json;
use drover_supervisor::{Departure, Ending, Request, StopSignal};
pub use settings::ProcessSettings;
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::crew::Post;
use crate::incident::{Incident, Obituary};
use crate::program::STEADY;
use crate::protocol::{Link, Op, Signal};
use crate::recipe::Recipe;

/// A process has booted when it has lived this long,
const BOOT_TIME: Duration = Duration::from_secs(1);

/// or this long after saying `ready`, which it does just before the first pass of its loop.
const FIRST_PASS: Duration = Duration::from_millis(250);

/// A message from `drover send`, with the way back for its reply.
pub(crate) struct Letter {
    pub message: Json,
    pub reply: oneshot::Sender<Result<Json, String>>,
}

struct Process<'a> {
    recipe: &'a Recipe,
    settings: &'a ProcessSettings,
    post: &'a mut Post,
    link: Link,
    booted: bool,
    /// It has said `ready`, so it reads its pipe.
    listens: bool,
    unanswered: HashMap<u64, oneshot::Sender<Result<Json, String>>>,
    letters: u64,
}

pub(crate) async fn keep(recipe: &Recipe, settings: &ProcessSettings, post: &mut Post) -> Departure {
    let link = match Link::open(recipe, post.index).await {
        Ok(link) => link,
        Err(how) => return Obituary::stillborn(recipe, post.index, how),
    };
    let (pid, born, index) = (link.child.pid(), Instant::now(), post.index);
    post.fill_with(Some(pid));
    let unanswered = HashMap::new();
    let mut process = Process { recipe, settings, post, link, booted: false, listens: false, unanswered, letters: 0 };
    let planned = process.attend().await;
    let (booted, age) = (process.booted, born.elapsed());
    process.link.end().await;
    process.read_frames();
    let remains = process.link.remains().await;

    let obituary = Obituary::new(pid, &remains, None);
    if planned {
        Departure::planned()
    } else if remains.exit.success() {
        tracing::debug!(name = recipe.name, index, pid, "{}", obituary.how);
        obituary.departure(if age < BOOT_TIME { Ending::Early } else { Ending::Planned })
    } else {
        if booted { Incident::Crash(&obituary) } else { Incident::BootFailure(&obituary) }.report(recipe, index);
        obituary.departure(if age >= STEADY { Ending::Mishap } else { Ending::Failure })
    }
}

impl Process<'_> {
    /// Returns when the process has exited or is to be killed, and says whether that was asked for.
    async fn attend(&mut self) -> bool {
        let mut boot = std::pin::pin!(tokio::time::sleep(BOOT_TIME));
        loop {
            tokio::select! {
                request = self.post.request() => match request {
                    Request::Message(letter) => self.deliver(letter),
                    Request::Stop => break self.stop().await,
                    Request::Kill(reason) => break self.log_kill(&reason),
                },
                () = &mut boot, if !self.booted => {
                    self.booted = true;
                    self.recipe.announce(self.post);
                }
                signal = self.link.next() => match signal {
                    Signal::Read => {
                        self.read_frames();
                        if self.listens {
                            let sooner = boot.deadline().min(Instant::now() + FIRST_PASS);
                            boot.as_mut().reset(sooner);
                        }
                    }
                    Signal::Closed => self.listens = false,
                    Signal::Exited => return false,
                },
            }
        }
        true
    }

    async fn stop(&mut self) {
        let signal = self.settings.stop_signal.or((!self.listens).then_some(StopSignal::TERM));
        match signal {
            Some(signal) => self.link.child.signal(signal),
            None => self.link.outbox.stop(),
        }
        let mut grace = std::pin::pin!(tokio::time::sleep(self.settings.grace.0));
        let mut leader_exited = false;
        loop {
            let gone = async {
                if leader_exited {
                    self.link.child.wait_for_all().await;
                    return None;
                }
                Some(self.link.next().await)
            };
            tokio::select! {
                request = self.post.request() => if let Request::Kill(reason) = request {
                    return self.log_kill(&reason);
                },
                () = &mut grace => {
                    return self.log_kill(&format!("it had not stopped within its grace of {}", self.settings.grace));
                }
                heard = gone => match heard {
                    // Those under it got the signal too, and have the same grace.
                    Some(Signal::Exited) if signal.is_some() => leader_exited = true,
                    Some(Signal::Exited) | None => return,
                    Some(Signal::Read | Signal::Closed) => self.read_frames(),
                },
            }
        }
    }

    fn log_kill(&self, reason: &str) {
        tracing::warn!(name = self.recipe.name, index = self.post.index, "was killed: {reason}");
    }

    fn deliver(&mut self, Letter { message, reply }: Letter) {
        if self.listens {
            self.letters += 1;
            self.link.outbox.message(self.letters, &message);
            self.unanswered.retain(|_, asker| !asker.is_closed());
            self.unanswered.insert(self.letters, reply);
        } else {
            let _ = reply.send(Err("it takes no messages: it has not said `ready`, as an SDK's Process does".into()));
        }
    }

    /// A process may use its descriptors for anything, so a line that is no frame is passed over.
    fn read_frames(&mut self) {
        while let Some(frame) = self.link.inbox.next() {
            let Ok(mut frame) = frame else { continue };
            match frame.op {
                Op::Ready => self.listens = true,
                Op::Fatal => self.link.fatal = Some(frame.failure()),
                Op::Reply => {
                    let Some(asker) = frame.reference.and_then(|number| self.unanswered.remove(&number)) else {
                        continue;
                    };
                    let _ = asker.send(match frame.error {
                        Some(_) => Err(frame.failure().message),
                        None => frame.result.map_or(Ok(Json::NULL), Json::from_raw),
                    });
                }
                _ => {}
            }
        }
    }
}
