//! Where a command's output goes while it runs [inside another program](super::embedded).

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::mpsc::SyncSender;

use trace_convert::tables::{Batch, Field};

/// A piece of a command's output.
pub enum Message {
    /// The next bytes of stdout.
    Output(Vec<u8>),
    /// The header of the answer's CSV. JSON does not name the columns of a list that has no rows.
    Header(Vec<String>),
    /// The columns of the batches to come.
    Fields(&'static [Field]),
    /// The next rows of a table.
    Batch(Batch),
    /// Something that does not affect the answer.
    Note(String),
    /// Why the answer may be partial.
    Warning(String),
}

/// Takes the messages. The command waits while it is full.
pub type Listener = SyncSender<Message>;

thread_local! {
    static CURRENT: RefCell<Option<Listener>> = const { RefCell::new(None) };
}

/// Does `work` with a listener in place of this thread's stdout and stderr.
pub(super) fn with<T>(listener: Listener, work: impl FnOnce() -> T) -> T {
    CURRENT.set(Some(listener));
    let result = work();
    CURRENT.set(None);
    result
}

pub(super) fn is_present() -> bool {
    CURRENT.with_borrow(Option::is_some)
}

/// Fails as a closed pipe does if nobody listens.
pub(super) fn tell(message: Message) -> io::Result<()> {
    let sent = CURRENT.with_borrow(|listener| listener.as_ref()?.send(message).ok());
    sent.ok_or(io::ErrorKind::BrokenPipe.into())
}

/// Tells a listener the header of the CSV that `write` makes. The writing is stopped after some rows.
pub(super) fn tell_header(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
    if is_present() {
        let mut beginning = [0; 1 << 12];
        _ = write(&mut &mut beginning[..]);
        let beginning = String::from_utf8_lossy(&beginning);
        let header = beginning.split_once('\n').map(|(line, _)| line.split(',').map(String::from));
        _ = tell(Message::Header(header.into_iter().flatten().collect()));
    }
}

/// Passes bytes on to the listener.
pub(super) struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        tell(Message::Output(bytes.into())).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
