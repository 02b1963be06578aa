//! Making one connection to one server.

use std::path::Path;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, Cmd, ConnectionAddr, IntoConnectionInfo, Pipeline, ProtocolVersion,
    RedisConnectionInfo, RedisError, RedisResult, TlsCertificates, Value,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::refusal::explain;
use crate::redis_url::{Address, Layout, Login, Tls};
use crate::{Error, RedisUrl, Result};

/// For connecting, and for an answer. Short enough that work resumes within 2 s of a silent server's return.
pub(super) const TIMEOUT: Duration = Duration::from_millis(1_500);

/// One server of a deployment.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub address: Address,
    /// For messages; it has no password.
    pub name: String,
    pub login: Login,
    database: u16,
    tls: Option<Tls>,
}

impl Endpoint {
    pub fn new(url: &RedisUrl, address: Address) -> Self {
        let name = match &url.0.layout {
            Layout::Standalone => url.to_string(),
            Layout::Sentinel { master, .. } => format!("the Redis primary `{master}` at {address}"),
            Layout::Cluster => format!("the Redis Cluster node {address}"),
        };
        Self { address, name, login: url.0.login.clone(), database: url.0.database, tls: url.0.tls.clone() }
    }

    pub fn sentinel(url: &RedisUrl, address: Address, login: Login) -> Self {
        Self { name: format!("the sentinel at {address}"), login, database: 0, ..Self::new(url, address) }
    }

    /// The inner error is the server's or the network's.
    pub async fn dial(&self, config: AsyncConnectionConfig) -> Result<RedisResult<MultiplexedConnection>> {
        let (client, config) = (self.client()?, config.set_connection_timeout(None).set_response_timeout(None));
        let connecting = tokio::time::timeout(TIMEOUT, client.get_multiplexed_async_connection_with_config(&config));
        connecting.await.map_err(|_| self.silent(TIMEOUT))
    }

    pub fn silent(&self, waited: Duration) -> Error {
        Error::Unavailable(format!("{} gave no answer in {waited:?}", self.name))
    }

    pub fn explain(&self, error: &RedisError) -> Error {
        explain(error, &self.name)
    }

    fn client(&self) -> Result<Client> {
        let mut settings = RedisConnectionInfo::default().set_protocol(ProtocolVersion::RESP3);
        settings = settings.set_db(self.database.into()).set_skip_set_lib_name();
        settings = self.login.user.iter().fold(settings, RedisConnectionInfo::set_username);
        settings = self.login.password.iter().fold(settings, RedisConnectionInfo::set_password);
        let address = match (self.address.clone(), &self.tls) {
            (Address::Unix(path), _) => ConnectionAddr::Unix(path),
            (Address::Tcp(host, port), None) => ConnectionAddr::Tcp(host, port),
            (Address::Tcp(host, port), _) => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
        };
        let certificates = self.tls.as_ref().map(certificates).transpose()?;
        let client = address.into_connection_info().and_then(|info| {
            let info = info.set_redis_settings(settings).set_tcp_settings(TcpSettings::default().set_nodelay(true));
            match certificates {
                Some(certificates) => Client::build_with_tls(info, certificates),
                None => Client::open(info),
            }
        });
        client.map_err(|error| Error::Unusable(format!("{}: {error}", self.name)))
    }
}

/// Read for each connection, so that renewed files need no restart.
fn certificates(tls: &Tls) -> Result<TlsCertificates> {
    // It fails if the program has chosen a provider already, and that one then serves.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let certificate = |path: &Path| read_pem::<CertificateDer<'_>>(path, "certificate");
    let client_tls = tls.cert.as_deref().zip(tls.key.as_deref()).map(|(cert, key)| -> Result<_> {
        let client_key = read_pem::<PrivateKeyDer<'_>>(key, "unencrypted private key")?;
        Ok(ClientTlsConfig { client_cert: certificate(cert)?, client_key })
    });
    Ok(TlsCertificates {
        client_tls: client_tls.transpose()?,
        root_cert: tls.ca.as_deref().map(certificate).transpose()?,
    })
}

fn read_pem<T: PemObject>(path: &Path, what: &str) -> Result<Vec<u8>> {
    let unusable = |why: String| Error::Unusable(format!("{}, named in the Redis URL, {why}", path.display()));
    let file = std::fs::read(path).map_err(|error| unusable(format!("cannot be read: {error}")))?;
    let pem = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&file);
    T::from_pem_slice(pem).map_err(|_| unusable(format!("holds no {what} in PEM form")))?;
    Ok(pem.to_vec())
}

/// A connection for one call at a time, made when it is needed. A call that is dropped takes the connection with it.
pub(crate) struct Line {
    pub(super) endpoint: Endpoint,
    connection: Option<MultiplexedConnection>,
}

impl Line {
    pub(super) fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, connection: None }
    }

    pub(super) fn is_open(&self) -> bool {
        self.connection.is_some()
    }

    pub(super) fn close(&mut self) {
        self.connection = None;
    }

    pub(super) async fn open(&mut self) -> Result<RedisResult<()>> {
        if self.connection.is_none() {
            let dialled = self.endpoint.dial(AsyncConnectionConfig::new()).await?;
            return Ok(dialled.map(|connection| self.connection = Some(connection)));
        }
        Ok(Ok(()))
    }

    /// Sends the commands together. `blocks` is how long the server is asked to hold them.
    pub async fn send<const N: usize>(
        &mut self,
        commands: [Cmd; N],
        blocks: Duration,
    ) -> Result<[RedisResult<Value>; N]> {
        self.open().await?.map_err(|error| self.endpoint.explain(&error))?;
        let (mut connection, mut pipeline) = (self.connection.take().expect("it has been opened"), Pipeline::new());
        for command in commands {
            pipeline.add_command(command);
        }
        let answers = tokio::time::timeout(blocks + TIMEOUT, connection.send_packed_commands(&pipeline, 0, N)).await;
        let answers = answers.map_err(|_| self.endpoint.silent(blocks + TIMEOUT))?;
        let mut answers = answers.map_err(|error| self.endpoint.explain(&error))?.into_iter();
        self.connection = Some(connection);
        Ok(std::array::from_fn(|_| answers.next().unwrap_or(Value::Nil).extract_error()))
    }

    pub(super) fn read<T: redis::FromRedisValue>(&self, answer: RedisResult<Value>) -> Result<T> {
        answer.and_then(|value| Ok(T::from_redis_value(value)?)).map_err(|error| self.endpoint.explain(&error))
    }
}
