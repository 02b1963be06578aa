use super::{Operator, Result};
use crate::alerts::{Trial, TrialOptions};

impl Operator {
    /// Sends a test message on each channel of the config in force. It asks nothing of the store.
    pub async fn test_alerts(&self, options: TrialOptions) -> Result<Trial> {
        let node = self.0.running.as_ref().map(|running| (self.store().node(), running.url.as_deref()));
        Trial::run(&self.config(), node, options.name.as_deref()).await
    }
}
