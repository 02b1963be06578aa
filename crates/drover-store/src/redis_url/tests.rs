use super::*;

fn parts(text: &str) -> Parts {
    *text.parse::<RedisUrl>().unwrap().0
}

fn addresses(text: &str) -> Vec<String> {
    parts(text).addresses.iter().map(ToString::to_string).collect()
}

#[test]
fn each_layout_has_its_addresses_and_default_port() {
    assert_eq!(addresses("redis://cache_1/"), ["cache_1:6379"]);
    assert_eq!(addresses("rediss://[::1]"), ["[::1]:6379"]);
    assert_eq!(addresses("redis+unix:///run/redis@main/r.sock?db=2"), ["/run/redis@main/r.sock"]);
    assert_eq!(addresses("redis+unix://me:pw@/run/r.sock"), ["/run/r.sock"]);
    assert_eq!(addresses("redis+sentinel://a, b:1,[::1]:2/main"), ["a:26379", "b:1", "[::1]:2"]);
    assert_eq!(addresses("rediss+cluster://:pw@a,b:7001"), ["a:6379", "b:7001"]);
}

#[test]
fn a_sentinel_url_names_the_master_the_database_and_two_logins() {
    let url = parts("rediss+sentinel://app:one@a,b/main/3?sentinel_password=t@wo+&ca=ca.pem");
    let login = Login { user: None, password: Some("t@wo+".into()) };
    assert!(url.layout == Layout::Sentinel { master: "main".into(), login });
    assert!(url.login == Login { user: Some("app".into()), password: Some("one".into()) });
    assert_eq!(url.database, 3);
    assert_eq!(RedisUrl(url.into()).rooted_at(Path::new("/app")).0.tls.unwrap().ca, Some("/app/ca.pem".into()));
}

#[test]
fn a_password_works_as_typed_or_percent_encoded() {
    for (typed, meant) in [("a/b+c=", "a/b+c="), ("p@s:s#?x", "p@s:s#?x"), ("%2F%25", "/%"), ("100%", "100%")] {
        let url = parts(&format!("redis://:{typed}@host:1/2?user=me"));
        assert_eq!((url.login.password.as_deref(), &*url.shown), (Some(meant), "redis://host:1/2"));
    }
    assert_eq!(parts("redis://pw@host").login.password.as_deref(), Some("pw"));
    assert_eq!(parts("redis://:@host").login.password, None);
}

#[test]
fn a_mistake_is_named_without_the_password() {
    for (text, cause) in [
        ("redis://:secret@", "host is missing"),
        ("redis://me:secret", "port must be"),
        ("redis://:secret@a,b", "several hosts"),
        ("redis://:secret@h/x", "database must be"),
        ("redis://h?pasword=secret", "unknown option"),
        ("redis://:secret@h?ca=ca.pem", "rediss"),
        ("rediss://:secret@h?cert=c.pem", "go together"),
        ("redis+unix://r.sock?pass=secret", "absolute"),
        ("redis+sentinel://:secret@a,b", "master's name"),
        ("redis+cluster://:secret@a,b/1", "only database 0"),
        ("secret", "must start with"),
    ] {
        let error = text.parse::<RedisUrl>().unwrap_err();
        assert!(error.contains(cause) && !error.contains("secret"), "{text}: {error}");
    }
}

#[test]
fn a_server_is_the_same_whatever_the_login_and_database() {
    let same = |a: &str, b: &str| a.parse::<RedisUrl>().unwrap().is_same_server(&b.parse().unwrap());
    assert!(same("redis://h", "redis://me:pw@h:6379/2") && same("redis+cluster://a,b", "redis+cluster://b"));
    assert!(!same("redis://h", "redis://h:1") && !same("redis+sentinel://a/one", "redis+sentinel://a/two"));
}
