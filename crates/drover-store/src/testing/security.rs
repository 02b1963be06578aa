use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

pub(super) const ADMIN_PASSWORD: &str = "admin-secret";
const USER_PASSWORD: &str = "drover-secret";

/// A private certificate authority, and a certificate of its making that serves both servers and clients.
pub struct Security {
    folder: TempDir,
}

impl Security {
    /// The commands that `docs/redis.md` tells operators to allow.
    pub const COMMANDS: &str =
        "+@read +@write +@scripting +@connection +@pubsub -@dangerous +info +time +cluster|info +cluster|slots";

    pub fn generate() -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let own = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
        for (name, more) in [("ca", ""), ("cert", own)] {
            let request = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 \
                 -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
            );
            let made = Command::new("openssl").args(request.split_whitespace()).current_dir(&folder).output();
            let made = made.expect("openssl is installed; ./scripts/test installs it");
            assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        }
        Self { folder }
    }

    /// `ca.pem`, `cert.pem` or `cert.key`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn files(&self) -> [String; 3] {
        ["ca.pem", "cert.pem", "cert.key"].map(|name| self.file(name).display().to_string())
    }

    pub(super) fn url(&self, kind: &str, place: &str) -> String {
        let [ca, cert, key] = self.files();
        let sentinel = if kind == "+sentinel" { format!("&sentinel_password={ADMIN_PASSWORD}") } else { String::new() };
        format!("rediss{kind}://drover:{USER_PASSWORD}@{place}?ca={ca}&cert={cert}&key={key}{sentinel}")
    }

    pub(super) fn arguments(&self, port: &str) -> Vec<String> {
        let [ca, cert, key] = self.files();
        let files = ["--tls-ca-cert-file", &ca, "--tls-cert-file", &cert, "--tls-key-file", &key].map(String::from);
        let rest = format!(
            "--port 0 --tls-port {port} --tls-replication yes --tls-cluster yes \
             --requirepass {ADMIN_PASSWORD} --masterauth {ADMIN_PASSWORD}"
        );
        files.into_iter().chain(rest.split_whitespace().map(String::from)).collect()
    }

    pub(super) fn user() -> String {
        format!("user drover on >{USER_PASSWORD} ~test* &test* {}\n", Self::COMMANDS)
    }
}
