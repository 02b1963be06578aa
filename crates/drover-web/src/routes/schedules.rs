use drover_node::operator::{ScheduleList, ScheduleRun, ScheduleView};

use crate::access::{Admin, Reader};
use crate::params::{Params, Subject};
use crate::reply::{Answer, created, ok};

type Name = Subject<String>;

pub(super) async fn list(Reader(operator): Reader, params: Params) -> Answer<ScheduleList> {
    ok(operator.schedules(params.read()?).await?)
}

pub(super) async fn show(Reader(operator): Reader, Subject(name): Name, params: Params) -> Answer<ScheduleView> {
    ok(operator.schedule(&name, params.read()?).await?)
}

pub(super) async fn run(Admin(operator): Admin, Subject(name): Name) -> Answer<ScheduleRun> {
    let run = operator.run_schedule(&name).await?;
    created(run.created, run)
}

pub(super) async fn pause(Admin(operator): Admin, Subject(name): Name) -> Answer<ScheduleView> {
    ok(operator.set_schedule_paused(&name, true).await?)
}

pub(super) async fn resume(Admin(operator): Admin, Subject(name): Name) -> Answer<ScheduleView> {
    ok(operator.set_schedule_paused(&name, false).await?)
}
