//! Being let in, or told why not.

use drover_store::Error;
use drover_store::testing::{RedisServer, Security, Sentinels, Setup};

use crate::rig::*;

async fn assert_refused(url: &str, saying: &str) {
    let error = refusal(url, options()).await;
    assert!(
        matches!(&error, Error::Unusable(why) if why.contains(saying) && !why.contains("secret")),
        "{url}: {error}"
    );
}

#[tokio::test]
async fn a_wrong_certificate_or_login_is_refused_with_the_fix() {
    let server = RedisServer::start_as(&Setup::default().secured());
    let (url, stranger) = (server.url(), Security::generate());
    let with = |option: &str, file: &str| format!("{url}&{option}={}", stranger.file(file).display());
    assert_refused(&format!("{url}&ca="), "?ca=FILE").await;
    assert_refused(&with("ca", "ca.pem"), "certificate").await;
    assert_refused(&with("ca", "cert.key"), "holds no certificate").await;
    assert_refused(&with("ca", "missing.pem"), "cannot be read").await;
    assert_refused(&with("key", "cert.key"), "cannot be used").await;
    assert_refused(&url.replace("127.0.0.1", "localhost"), "not valid for name").await;
    assert_refused(&url.replace("drover-secret", "wrong-secret"), "password").await;

    // The server hangs up after the handshake, so its reason does not always arrive.
    let nameless = drover_store::open(&format!("{url}&cert=&key=").parse().unwrap(), options()).await;
    assert!(nameless.and_then(|store| store.health()).is_err());

    server.run::<()>("ACL SETUSER drover resetchannels");
    assert_refused(&url, "ACL rules").await;
}

#[tokio::test]
async fn certificates_work_as_windows_saves_them() {
    let setup = Setup::default().secured();
    let server = RedisServer::start_as(&setup);
    for name in ["ca.pem", "cert.pem", "cert.key"] {
        let file = setup.security.as_ref().unwrap().file(name);
        let text = std::fs::read_to_string(&file).unwrap();
        std::fs::write(file, format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"))).unwrap();
    }
    Rig::at(&server.url()).await.push_plain(&["a"]).await;
}

#[test]
fn the_manual_has_the_acl_rules_that_are_tested() {
    assert!(include_str!("../../../../docs/redis.md").contains(Security::COMMANDS));
}

#[tokio::test]
async fn a_url_of_the_wrong_kind_is_refused_with_the_right_one() {
    let (sentinels, member) = (Sentinels::start(), RedisServer::start_with(&["--cluster-enabled", "yes"]));
    let server = sentinels.servers[0].address();
    assert_refused(&sentinels.sentinels[0].url(), "redis+sentinel://").await;
    assert_refused(&member.url(), "redis+cluster://").await;
    assert_refused(&format!("redis+cluster://{server}"), "use redis://").await;
    assert_refused(&format!("redis+sentinel://{server}/main"), "is no sentinel").await;
    assert_refused(&sentinels.url().replace("/main", "/mian"), "no master named `mian`").await;
    assert_refused(&format!("redis://{server}/99"), "no database").await;
}

#[tokio::test]
async fn sentinels_may_have_no_password_that_of_their_servers_or_their_own() {
    let sentinels = Sentinels::start();
    sentinels.servers[0].run::<()>("ACL SETUSER default >one-secret");
    let url = sentinels.url().replace("//", "//:one-secret@") + "/2";
    Rig::at(&url).await.push_plain(&["a"]).await;
    for sentinel in &sentinels.sentinels {
        sentinel.run::<()>("ACL SETUSER eye on >two +@connection +sentinel|master +sentinel|get-master-addr-by-name");
        sentinel.run::<()>("ACL SETUSER default >one-secret");
    }
    Rig::at(&url).await.push_plain(&["b"]).await;
    assert_refused(&sentinels.url(), "sentinel_password").await;
    Rig::at(&format!("{url}?sentinel_user=eye&sentinel_password=two")).await.push_plain(&["c"]).await;
    assert_refused(&format!("{url}?sentinel_password=other-secret"), "sentinel_password").await;
}
