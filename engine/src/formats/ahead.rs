//! Unpacking a file on a thread of its own, while this one decodes it.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use super::Cause;
use super::packaging::{self, Content, Stream};

/// A smaller file is read in less time than a GPU's driver takes to start.
const WORTH_A_THREAD: u64 = 16 << 20;
const CHUNK: u64 = 1 << 20;
const CHUNKS_AHEAD: usize = 4;

/// Gives `decode` what [`packaging::unwrap`] makes of `file`.
pub fn unwrap<T>(
    file: File,
    decode: impl FnOnce((Content, Stream<'_>)) -> Result<T, Cause>,
) -> Result<T, Cause> {
    if !file.metadata().is_ok_and(|it| it.len() >= WORTH_A_THREAD) {
        return decode(packaging::unwrap(file)?);
    }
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

#[cfg(test)]
mod tests {
    use std::io::{Seek, Write};

    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    #[test]
    fn a_large_file_gives_the_same_bytes_and_the_same_faults() {
        let text = b"name 15 ".repeat(WORTH_A_THREAD as usize / 8 + 999);
        let mut packed = GzEncoder::new(Vec::new(), Compression::none());
        packed.write_all(&text).unwrap();
        let packed = packed.finish().unwrap();
        let through = |bytes: &[u8], most: u64| {
            let (mut file, mut read) = (tempfile::tempfile().unwrap(), Vec::new());
            file.write_all(bytes).and_then(|()| file.rewind()).unwrap();
            let outcome =
                unwrap(file, |(_, stream)| Ok(stream.take(most).read_to_end(&mut read)?));
            outcome.map(|_| read).map_err(|cause| cause.to_string())
        };
        assert!(through(&packed, u64::MAX).unwrap() == text);
        assert_eq!(through(&packed, 4).unwrap(), b"name");
        assert!(
            through(&packed[..packed.len() - 99], u64::MAX).unwrap_err().contains("does not end")
        );
        assert!(through(&vec![b'<'; text.len()], u64::MAX).unwrap_err().contains("HTML"));
    }
}
