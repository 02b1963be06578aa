use std::collections::HashMap;
use std::time::{Duration, Instant};

use drover_supervisor::{Account, Launch, Meter, Resident, StopSignal, Supervisor, Unlaunchable};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

fn shell(script: &str) -> Launch {
    Launch {
        program: "sh".into(),
        arguments: vec!["-c".into(), script.into()],
        folder: "/".into(),
        environment: Vec::new(),
        account: None,
    }
}

async fn resident(launch: &Launch) -> (Supervisor, Resident) {
    let supervisor = Supervisor::start().unwrap();
    let resident = supervisor.spawn_resident(launch, |_| {}).await.unwrap();
    (supervisor, resident)
}

async fn next_line(resident: &mut Resident) -> String {
    BufReader::new(&mut resident.from_child).lines().next_line().await.unwrap().unwrap()
}

#[tokio::test]
async fn a_child_talks_on_descriptors_3_and_4() {
    let mut launch = shell(r#"read word <&3; echo "$word $GREETING $PWD" >&4; exit 7"#);
    launch.set("GREETING", "from");
    let (_supervisor, mut resident) = resident(&launch).await;
    resident.to_child.write_all(b"hello\n").await.unwrap();
    assert_eq!(next_line(&mut resident).await, "hello from /");
    assert_eq!(resident.child.wait().await.to_string(), "exited with code 7");
}

#[tokio::test]
async fn a_flood_is_drained_and_its_last_lines_are_kept() {
    let script = r"head -c 5000000 /dev/zero; seq 100000; printf 'bad \377 end' >&2; echo >&4; read go <&3";
    let (seen, mut lines) = tokio::sync::watch::channel(0);
    let supervisor = Supervisor::start().unwrap();
    let count = move |text: &str| seen.send_modify(|bytes| *bytes += text.len());
    let mut resident = supervisor.spawn_resident(&shell(script), count).await.unwrap();
    next_line(&mut resident).await;
    drop(resident.child);
    while lines.changed().await.is_ok() {}
    assert_eq!(*lines.borrow(), 5_000_000 + 588_895 + "bad \u{fffd} end".len());
    let last = resident.output.finish().await;
    assert_eq!(last.len(), 20);
    assert_eq!(last[18..], ["100000", "bad \u{fffd} end"]);
}

#[tokio::test]
async fn dropping_a_child_ends_its_children() {
    let (_supervisor, mut resident) = resident(&shell("sleep 600 & echo >&4; wait")).await;
    next_line(&mut resident).await;
    drop(resident.child);
    let mut rest = Vec::new();
    let closed = tokio::time::timeout(Duration::from_secs(30), resident.from_child.read_to_end(&mut rest));
    closed.await.expect("the grandchild still holds the pipe").unwrap();
}

#[tokio::test]
async fn a_stop_waits_for_the_program_under_a_wrapper() {
    let folder = tempfile::tempdir().unwrap();
    let inner = "trap 'sleep 0.3; touch tidied; exit' TERM; echo >&4; while :; do sleep 0.05; done";
    let launch = Launch { folder: folder.path().into(), ..shell(&format!("sh -c \"{inner}\"; true")) };
    let (_supervisor, mut resident) = resident(&launch).await;
    next_line(&mut resident).await;
    resident.child.signal(StopSignal::TERM);
    assert_eq!(resident.child.wait_for_all().await.to_string(), "was killed by signal 15 (SIGTERM)");
    assert!(folder.path().join("tidied").exists());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn memory_counts_what_a_child_has_started() {
    let hog = r"big=\$(head -c 30000000 /dev/zero | tr '\\0' x); echo >&4; read go <&3";
    let (_supervisor, mut resident) = resident(&shell(&format!("sh -c \"{hog}\"; true"))).await;
    next_line(&mut resident).await;
    let pid = resident.child.pid();
    let usage = Meter::default().read(&HashMap::from([(pid, Instant::now())]));
    assert!(usage[&pid].memory > 30_000_000, "{usage:?}");
    assert!(resident.child.own_memory().unwrap() < 10_000_000);
}

#[test]
fn a_check_names_what_is_in_the_way() {
    assert!(shell("true").check().is_ok());
    let missing = Launch { program: "no-such-program".into(), ..shell("") };
    assert!(matches!(missing.check(), Err(Unlaunchable::Program { .. })));
    let not_executable = Launch { program: "./etc/passwd".into(), ..shell("") };
    assert!(matches!(not_executable.check(), Err(Unlaunchable::Program { .. })));
    let not_a_folder = Launch { folder: "/bin/sh".into(), ..shell("") };
    assert!(matches!(not_a_folder.check(), Err(Unlaunchable::Folder { .. })));
    assert!(matches!(Account::find("no-such-user"), Err(Unlaunchable::UnknownUser(_))));
}

#[tokio::test]
async fn only_root_runs_a_child_as_another_user() {
    let launch =
        Launch { account: Some(Account::find("nobody").unwrap()), ..shell("echo $(id -un) $USER $(id -G) >&4") };
    if !rustix::process::geteuid().is_root() {
        return assert!(matches!(launch.check(), Err(Unlaunchable::User { .. })));
    }
    let (_supervisor, mut resident) = resident(&launch).await;
    let line = next_line(&mut resident).await;
    assert!(line.starts_with("nobody nobody ") && !line.split(' ').any(|group| group == "0"), "{line}");

    let private = tempfile::tempdir().unwrap();
    std::fs::set_permissions(&private, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    assert!(matches!(Launch { folder: private.path().into(), ..launch }.check(), Err(Unlaunchable::Folder { .. })));
}
