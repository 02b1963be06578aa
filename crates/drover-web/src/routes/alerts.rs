use drover_node::alerts::Trial;

use crate::access::Admin;
use crate::params::Params;
use crate::reply::{Answer, ok};

pub(super) async fn test(Admin(operator): Admin, params: Params) -> Answer<Trial> {
    ok(operator.test_alerts(params.read()?).await?)
}
