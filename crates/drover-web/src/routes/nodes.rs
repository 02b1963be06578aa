use axum::extract::State;
use drover_core::Invalid;
use drover_node::Reloaded;
use drover_node::logs::LogPage;
use drover_node::operator::{Killed, LocalNode, NodeList, ProcessList, Replies, Scaled, Status};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Api;
use crate::access::{Admin, Reader};
use crate::body::Received;
use crate::params::{Params, Subject};
use crate::reply::{Answer, ok};

#[derive(Serialize, JsonSchema)]
pub(super) struct Health {
    ok: bool,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ScaleOptions {
    count: Option<u32>,
}

pub(super) async fn health(_: State<Api>) -> Answer<Health> {
    ok(Health { ok: true })
}

pub(super) async fn readiness(State(api): State<Api>) -> Answer<Health> {
    api.operator.readiness()?;
    health(State(api)).await
}

pub(super) async fn status(Reader(operator): Reader) -> Answer<Status> {
    ok(operator.status().await)
}

pub(super) async fn list(Reader(operator): Reader) -> Answer<NodeList> {
    ok(operator.nodes().await?)
}

pub(super) async fn show(Reader(operator): Reader, Subject(node): Subject<String>) -> Answer<LocalNode> {
    ok(operator.expect_node(&node)?.local_node()?)
}

pub(super) async fn logs(Reader(operator): Reader, Subject(node): Subject<String>, params: Params) -> Answer<LogPage> {
    ok(operator.expect_node(&node)?.logs(params.read()?).await?)
}

pub(super) async fn reload(Admin(operator): Admin, Subject(node): Subject<String>) -> Answer<Reloaded> {
    ok(operator.expect_node(&node)?.reload().await?)
}

pub(super) async fn stop(Admin(operator): Admin, Subject(node): Subject<String>, params: Params) -> Answer<LocalNode> {
    ok(operator.expect_node(&node)?.stop(&params.read()?)?)
}

pub(super) async fn processes(Reader(operator): Reader) -> Answer<ProcessList> {
    ok(operator.processes().await?)
}

pub(super) async fn kill(Admin(operator): Admin, params: Params) -> Answer<Killed> {
    ok(operator.kill(params.read()?).await?)
}

pub(super) async fn scale(Admin(operator): Admin, Subject(name): Subject<String>, params: Params) -> Answer<Scaled> {
    let count = params.read::<ScaleOptions>()?.count.ok_or_else(|| Invalid::new("count", "is required"))?;
    ok(operator.scale(name, count as usize).await?)
}

pub(super) async fn send(
    Admin(operator): Admin,
    Subject(name): Subject<String>,
    mut body: Received,
) -> Answer<Replies> {
    ok(operator.send(&name, body.json().await?).await?)
}
