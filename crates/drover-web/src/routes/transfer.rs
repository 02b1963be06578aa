use drover::{ExportLine, ExportPage, Imported};
use drover_core::Invalid;
use drover_core::limits::BULK_JOBS;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::push::refuse_query;
use crate::access::Admin;
use crate::body::Received;
use crate::params::Params;
use crate::reply::{Answer, ok};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(super) struct ExportOptions {
    cursor: Option<String>,
}

pub(super) async fn export(Admin(operator): Admin, params: Params) -> Answer<ExportPage> {
    let ExportOptions { cursor } = params.read()?;
    ok(operator.store().export(cursor.as_deref()).await?)
}

pub(super) async fn import(
    Admin(operator): Admin,
    query: axum::extract::RawQuery,
    mut body: Received,
) -> Answer<Imported> {
    refuse_query(query)?;
    let lines = body.parse_with(read_lines).await?;
    ok(operator.store().import(lines).await?)
}

fn read_lines(body: &[u8]) -> Result<Vec<ExportLine>, Invalid> {
    let lines = || body.split(|byte| *byte == b'\n').zip(1_usize..).filter(|(line, _)| !line.trim_ascii().is_empty());
    if lines().nth(BULK_JOBS).is_some() {
        return Err(Invalid::new(
            "jobs",
            format!("are over the limit of {BULK_JOBS} lines; send them in parts, in order"),
        ));
    }
    let read =
        |(line, number)| ExportLine::parse(line).map_err(|bad| Invalid::new(format!("line {number}"), bad.to_string()));
    lines().map(read).collect()
}
