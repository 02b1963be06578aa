use drover_node::operator::Diagnosis;

use crate::access::Reader;
use crate::reply::{Answer, ok};

pub(super) async fn examine(Reader(operator): Reader) -> Answer<Diagnosis> {
    ok(operator.doctor().await)
}
