//! An HTTP server on loopback, for tests of downloads.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// As the client wrote it: a whole address, if it takes the server for a proxy.
    pub path: String,
    /// The first byte that was asked for.
    pub from: usize,
}

pub enum Reply {
    File(Vec<u8>),
    /// The connection breaks after this many bytes.
    Cut(Vec<u8>, usize),
    /// The whole file, whatever part was asked for.
    WithoutRanges(Vec<u8>),
    NotFound,
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// Serves until the test program ends.
    pub fn start(mut reply: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url, requests: Arc::default() };
        let requests = Arc::clone(&server.requests);
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(path) = head.first().and_then(|it| it.split(' ').nth(1)) else { continue };
                let range = head.iter().find_map(|line| line.strip_prefix("Range: bytes="));
                let from = range.map_or(0, |it| it.trim_end_matches('-').parse().unwrap());
                let request = Request { path: path.to_owned(), from };
                requests.lock().unwrap().push(request.clone());
                let _ = client.write_all(&reply(&request).bytes(from));
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Reply {
    fn bytes(self, from: usize) -> Vec<u8> {
        let (file, from, most) = match self {
            Self::File(file) => (file, from, usize::MAX),
            Self::Cut(file, most) => (file, from, most),
            Self::WithoutRanges(file) => (file, 0, usize::MAX),
            Self::NotFound => return message("404 Not Found", 0, &[]),
        };
        let size = file.len();
        let status = match from {
            0 => "200 OK".to_owned(),
            _ if from >= size => format!("416 Out of Range\r\nContent-Range: bytes */{size}"),
            _ => format!("206 Partial Content\r\nContent-Range: bytes {from}-{}/{size}", size - 1),
        };
        let rest = file.get(from..).unwrap_or_default();
        message(&status, rest.len(), &rest[..most.min(rest.len())])
    }
}

fn message(status: &str, length: usize, body: &[u8]) -> Vec<u8> {
    let head =
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n");
    [head.as_bytes(), body].concat()
}
