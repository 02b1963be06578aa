use drover_core::{Invalid, QueueName};
use drover_node::operator::{QueueList, QueueReport, SweepReport, Verb};

use crate::access::{Admin, Reader};
use crate::params::{Params, Subject};
use crate::reply::{Answer, ok};

pub(super) async fn list(Reader(operator): Reader) -> Answer<QueueList> {
    ok(operator.queues().await?)
}

pub(super) async fn show(Reader(operator): Reader, Subject(name): Subject<QueueName>) -> Answer<QueueReport> {
    ok(operator.queue(&name).await?)
}

pub(super) async fn pause(Admin(operator): Admin, Subject(name): Subject<QueueName>) -> Answer<QueueReport> {
    ok(operator.set_paused(&name, true).await?)
}

pub(super) async fn resume(Admin(operator): Admin, Subject(name): Subject<QueueName>) -> Answer<QueueReport> {
    ok(operator.set_paused(&name, false).await?)
}

pub(super) async fn purge(Admin(operator): Admin, name: Subject<QueueName>, params: Params) -> Answer<SweepReport> {
    let (mut filter, options) = params.read_filtered()?;
    if filter.queue.replace(name.0).is_some() {
        return Err(Invalid::new("queue", "is in the path already; remove it").into());
    }
    ok(operator.sweep(Verb::Purge, &filter, options).await?)
}
