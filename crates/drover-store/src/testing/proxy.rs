use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// Passes TCP connections on to a loopback port, until it is told to make trouble.
pub struct Proxy {
    port: u16,
    state: Arc<Mutex<State>>,
}

struct State {
    target: u16,
    swallowing: bool,
    /// A connection carries data only in the era in which it was made.
    era: u64,
    sockets: Vec<Weak<TcpStream>>,
}

impl Proxy {
    pub fn start(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let port = listener.local_addr().expect("it is bound").port();
        let state = Arc::new(Mutex::new(State { target, swallowing: false, era: 0, sockets: Vec::new() }));
        let shared = Arc::downgrade(&state);
        std::thread::spawn(move || {
            let clients = listener.incoming().flatten().map_while(|client| Some((client, shared.upgrade()?)));
            clients.for_each(|(client, state)| drop(pass_on(client, &state)));
        });
        Self { port, state }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// For a plain Redis behind it.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Takes connections and data, and passes nothing on, not even a close.
    pub fn black_hole(&self) {
        let mut state = self.state.lock();
        (state.swallowing, state.era) = (true, state.era + 1);
    }

    /// Passes new connections on again. Those that saw the black hole stay silent, as behind a firewall that has
    /// forgotten them.
    pub fn restore(&self) {
        let mut state = self.state.lock();
        state.era += u64::from(std::mem::take(&mut state.swallowing));
    }

    /// Closes every connection.
    pub fn cut(&self) {
        self.state.lock().sockets.drain(..).filter_map(|socket| socket.upgrade()).for_each(|socket| close(&socket));
    }

    /// Sends new connections elsewhere, as a managed service's address does after a failover.
    pub fn redirect(&self, target: u16) {
        self.state.lock().target = target;
    }
}

fn close(socket: &TcpStream) {
    let _ = socket.shutdown(Shutdown::Both);
}

fn pass_on(client: TcpStream, shared: &Arc<Mutex<State>>) -> std::io::Result<()> {
    let mut state = shared.lock();
    let (client, server) = (Arc::new(client), Arc::new(TcpStream::connect(("127.0.0.1", state.target))?));
    state.sockets.retain(|socket| socket.strong_count() > 0);
    for (from, to) in [(client.clone(), server.clone()), (server, client)] {
        from.set_nodelay(true)?;
        state.sockets.push(Arc::downgrade(&from));
        let (shared, era) = (Arc::downgrade(shared), Some(state.era).filter(|_| !state.swallowing));
        let is_open = move || shared.upgrade().is_some_and(|state| Some(state.lock().era) == era);
        std::thread::spawn(move || pump(&from, &to, is_open));
    }
    Ok(())
}

fn pump(mut from: &TcpStream, mut to: &TcpStream, is_open: impl Fn() -> bool) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        if is_open() && to.write_all(&buffer[..count]).is_err() {
            break;
        }
    }
    if is_open() {
        close(to);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut();
        // The listener's thread ends at its next connection, once the state is gone.
        self.state = Arc::new(Mutex::new(State { target: 0, swallowing: true, era: 0, sockets: Vec::new() }));
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}
