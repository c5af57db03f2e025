//! Unpacking a file on a thread of its own, while this one decodes it.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use super::Cause;
use super::packaging::{self, Content, Stream};

const CHUNK: u64 = 1 << 20;
const CHUNKS_AHEAD: usize = 4;

/// Gives `decode` what [`packaging::unwrap`] makes of `file`.
pub fn unwrap<T>(
    file: File,
    decode: impl FnOnce((Content, Stream<'_>)) -> Result<T, Cause>,
) -> Result<T, Cause> {
    let ((tell, told), (send, chunks)) = (mpsc::channel(), mpsc::sync_channel(CHUNKS_AHEAD));
    let unpack = move || {
        let (content, mut stream) = match packaging::unwrap(file) {
            Ok(unwrapped) => unwrapped,
            Err(cause) => return drop(tell.send(Err(cause))),
        };
        drop(tell.send(Ok(content)));
        loop {
            let mut chunk = Vec::with_capacity(CHUNK as usize);
            let read = stream.by_ref().take(CHUNK).read_to_end(&mut chunk);
            // What came before an error is decoded before it.
            if chunk.is_empty() && read.is_ok()
                || !chunk.is_empty() && send.send(Ok(chunk)).is_err()
            {
                return;
            } else if let Err(error) = read {
                return drop(send.send(Err(error)));
            }
        }
    };
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, unpack).map_err(Cause::Io)?;
        let content = told.recv().map_err(|gone| Cause::Io(io::Error::other(gone)))??;
        let source = Chunks { chunks, current: Cursor::default() };
        decode((content, BufReader::with_capacity(1 << 18, Box::new(source))))
    })
}

struct Chunks {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current = Cursor::new(self.chunks.recv().unwrap_or(Ok(Vec::new()))?);
        }
        self.current.read(buffer)
    }
}
