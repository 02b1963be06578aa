//! Accepting connections, and keeping slow or idle ones from costing anything.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use drover_node::config::Config;
use drover_node::operator::Operator;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, geteuid, getrlimit};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream, UnixStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use crate::socket::SocketFile;
use crate::{Entrance, PATIENCE, router};

const BACKLOG: u32 = 4096;
const MOST_CONNECTIONS: u64 = 10_000;
/// Bounds a request's headers, and what a connection buffers.
const BUFFER_BYTES: usize = 64 << 10;
const LINGER: Duration = Duration::from_secs(2);
const LAST_ANSWERS: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {place}: {cause}; {fix}")]
pub struct BindError {
    place: String,
    cause: io::Error,
    fix: &'static str,
}

/// A node's sockets, bound but not yet answering.
pub struct Listeners {
    tcp: Option<TcpListener>,
    producers: Option<SocketFile>,
    control: SocketFile,
}

impl Listeners {
    pub fn bind(config: &Config) -> Result<Self, BindError> {
        let unix = |path: &Path, mode, fix| {
            SocketFile::bind(path, mode).map_err(|cause| BindError { place: path.display().to_string(), cause, fix })
        };
        let tcp = config.http.listen.map(|address| {
            let fix = "set another `listen` in [http], or stop the program that has this address";
            bind_tcp(address).map_err(|cause| BindError { place: address.to_string(), cause, fix })
        });
        // Tokens guard this socket as they guard TCP, and the web server is usually another user.
        let producers = config.http.socket.as_ref().map(|path| unix(path, 0o666, "set another `socket` in [http]"));
        Ok(Self {
            tcp: tcp.transpose()?,
            producers: producers.transpose()?,
            control: unix(&config.data_dir.control_socket(), 0o600, "set another `data_dir`")?,
        })
    }

    /// With the real port, where the config asked for port 0.
    pub fn address(&self) -> Option<SocketAddr> {
        self.tcp.as_ref()?.local_addr().ok()
    }

    /// Answers until `shutdown`, and then lets the requests under way end.
    pub async fn serve(self, operator: Operator, shutdown: impl Future<Output = ()>) {
        let (closing, _) = watch::channel(());
        let public = router(operator.clone(), Entrance::Public);
        let control = router(operator, Entrance::Control);
        let tcp = accept_all(&public, &closing, || accept_tcp(self.tcp.as_ref()));
        let producers = accept_all(&public, &closing, || accept_unix(self.producers.as_ref()));
        let owner = accept_all(&control, &closing, || accept_owner(&self.control));
        tokio::select! {
            _ = async { tokio::join!(tcp, producers, owner) } => {}
            () = shutdown => {}
        }
        drop(self);
        closing.send_replace(());
        timeout(LAST_ANSWERS, closing.closed()).await.ok();
    }
}

fn bind_tcp(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn accept_tcp(listener: Option<&TcpListener>) -> io::Result<TcpStream> {
    let Some(listener) = listener else { return std::future::pending().await };
    let (stream, _) = listener.accept().await?;
    stream.set_nodelay(true).ok();
    Ok(stream)
}

async fn accept_unix(socket: Option<&SocketFile>) -> io::Result<UnixStream> {
    let Some(socket) = socket else { return std::future::pending().await };
    Ok(socket.listener.accept().await?.0)
}

/// The socket's mode says the same, but is set only a moment after it has been bound.
async fn accept_owner(socket: &SocketFile) -> io::Result<UnixStream> {
    loop {
        let stream = accept_unix(Some(socket)).await?;
        if stream.peer_cred().is_ok_and(|peer| [0, geteuid().as_raw()].contains(&peer.uid())) {
            return Ok(stream);
        }
    }
}

async fn accept_all<S, F>(router: &Router, closing: &watch::Sender<()>, accept: impl Fn() -> F)
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    F: Future<Output = io::Result<S>>,
{
    // Clients must never take the descriptors that the store and the children need.
    let most = getrlimit(Resource::Nofile).current.map_or(MOST_CONNECTIONS, |files| MOST_CONNECTIONS.min(files / 3));
    let seats = Arc::new(Semaphore::new(most as usize));
    while let Ok(seat) = seats.clone().acquire_owned().await {
        match accept().await {
            Ok(stream) => {
                let conversation = converse(stream, router.clone(), closing.subscribe());
                tokio::spawn(async move { (conversation.await, seat) });
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router, mut closing: watch::Receiver<()>) {
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(PATIENCE));
    let mut stream = pin!(stream);
    {
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(PATIENCE)
                .max_buf_size(BUFFER_BYTES)
                // A producer that sends its push and hangs up has still pushed.
                .half_close(true)
                .serve_connection(TokioIo::new(stream.as_mut()), TowerToHyperService::new(router))
        );
        tokio::select! {
            biased;
            _ = connection.as_mut() => {}
            _ = closing.changed() => {
                connection.as_mut().graceful_shutdown();
                connection.await.ok();
                return;
            }
        }
    }
    // Closing on a client that is still sending would reset the connection, and it would never read the refusal.
    stream.shutdown().await.ok();
    timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await.ok();
}
