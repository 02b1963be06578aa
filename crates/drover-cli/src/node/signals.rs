use std::io;

use drover_node::Node;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The three signals that mean "stop".
pub struct StopSignals([Signal; 3]);

impl StopSignals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?, signal(SignalKind::quit())?]))
    }

    pub async fn next(&mut self) {
        let [terminate, interrupt, quit] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = quit.recv() => {}
        }
    }
}

/// The first signal lets running jobs finish, and any after it interrupts them.
pub(super) async fn stop_on(mut signals: StopSignals, node: &Node) {
    loop {
        signals.next().await;
        if node.is_stopping() { node.interrupt() } else { node.stop(None) }
    }
}

pub(super) async fn reload_on(mut hangups: Signal, node: &Node) {
    while hangups.recv().await.is_some() {
        // The node logs how it went.
        node.reload().await.ok();
    }
}
