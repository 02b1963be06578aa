use drover_node::operator::{Charts, Overview, TypeList};

use crate::access::Reader;
use crate::params::Params;
use crate::reply::{Answer, ok};

pub(super) async fn overview(Reader(operator): Reader) -> Answer<Overview> {
    ok(operator.overview().await)
}

pub(super) async fn charts(Reader(operator): Reader, params: Params) -> Answer<Charts> {
    ok(operator.charts(params.read()?).await?)
}

pub(super) async fn types(Reader(operator): Reader, params: Params) -> Answer<TypeList> {
    ok(operator.types(params.read()?).await?)
}
