//! A command that runs on threads of its own, while Python waits for its output without the GIL.

use std::ffi::OsString;
use std::io::{self, BufReader, Cursor, Read};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{mem, panic};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use trace_base::embedded::Work;
use trace_convert::tables::Field;
use trace_tools::commands::embedded;
use trace_tools::commands::listener::Message;

use crate::arrow::Rows;
use crate::{Error, json};

/// How many batches or pieces of output a command may be ahead of its reader.
const MESSAGES_AHEAD: usize = 2;
/// How often Python gets to handle its signals.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// How long Ctrl-C waits for the command to remove what it has half written.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(1);

/// A running command. Dropping it cancels it.
#[pyclass(frozen, module = "mpitrace._native")]
pub struct Command(Mutex<Output>);

#[pymethods]
impl Command {
    #[new]
    fn start(words: Vec<OsString>, tool: Option<PathBuf>) -> PyResult<Self> {
        let (listener, messages) = mpsc::sync_channel(MESSAGES_AHEAD);
        let work = Work::new(tool);
        let same_work = work.clone();
        let thread = thread::Builder::new().spawn(|| same_work.run(|| embedded::execute(words, listener)))?;
        Ok(Self(Mutex::new(Output {
            messages,
            work,
            thread: Some(thread),
            signals_checked: Instant::now(),
            unread: Cursor::default(),
            header: Vec::new(),
            fields: &[],
            remarks: Vec::new(),
        })))
    }

    /// All that it prints.
    fn text(&self, py: Python<'_>) -> PyResult<String> {
        self.without_gil(py, |output| {
            let mut bytes = Vec::new();
            output.read_to_end(&mut bytes)?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        })
    }

    /// A row for each JSON object that it prints, and the header of its CSV.
    fn objects(&self, py: Python<'_>) -> PyResult<(Rows, Vec<String>)> {
        self.without_gil(py, |output| {
            let objects = json::read(BufReader::new(&mut *output))?;
            Ok((Rows::of_json(objects)?, mem::take(&mut output.header)))
        })
    }

    /// The next batch of a table. The first has the columns, and no rows.
    fn next_batch(&self, py: Python<'_>) -> PyResult<Option<Rows>> {
        self.without_gil(py, |output| {
            while let Some(message) = output.next()? {
                match message {
                    Message::Fields(fields) => {
                        output.fields = fields;
                        return Ok(Some(Rows::without_any(fields)));
                    }
                    Message::Batch(batch) => return Rows::of_batch(output.fields, batch).map(Some),
                    other => output.keep(other),
                }
            }
            Ok(None)
        })
    }

    /// The notes and warnings that have come since the last call, each after whether it is a warning.
    fn take_remarks(&self, py: Python<'_>) -> PyResult<Vec<(bool, String)>> {
        self.without_gil(py, |output| Ok(mem::take(&mut output.remarks)))
    }
}

impl Command {
    fn without_gil<T: Send>(
        &self,
        py: Python<'_>,
        read: impl FnOnce(&mut Output) -> PyResult<T> + Send,
    ) -> PyResult<T> {
        py.detach(|| read(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

/// The receiving end of a command.
struct Output {
    messages: Receiver<Message>,
    work: Arc<Work>,
    /// None once the command's end has been reported.
    thread: Option<JoinHandle<anyhow::Result<()>>>,
    signals_checked: Instant,
    unread: Cursor<Vec<u8>>,
    header: Vec<String>,
    fields: &'static [Field],
    remarks: Vec<(bool, String)>,
}

impl Output {
    /// The next message, or none if the command has succeeded.
    fn next(&mut self) -> PyResult<Option<Message>> {
        while self.thread.is_some() {
            if self.signals_checked.elapsed() >= SIGNAL_INTERVAL {
                Python::attach(|py| py.check_signals()).inspect_err(|_| self.cancel_and_wait())?;
                self.signals_checked = Instant::now();
            }
            match self.messages.recv_timeout(SIGNAL_INTERVAL) {
                Ok(message) => return Ok(Some(message)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => self.join()?,
            }
        }
        Ok(None)
    }

    fn join(&mut self) -> PyResult<()> {
        match self.thread.take().map_or(Ok(Ok(())), JoinHandle::join) {
            Ok(result) => result.map_err(|error| Error::new_err(format!("{error:#}"))),
            Err(_) => Err(PyRuntimeError::new_err("mpitrace has a bug, which it has described on stderr")),
        }
    }

    fn cancel_and_wait(&mut self) {
        self.work.cancel();
        self.thread = None;
        let deadline = Instant::now() + TIME_TO_CLEAN_UP;
        let time_left = || deadline.checked_duration_since(Instant::now());
        while time_left().is_some_and(|left| self.messages.recv_timeout(left).is_ok()) {}
    }

    fn keep(&mut self, message: Message) {
        match message {
            Message::Output(bytes) => self.unread = Cursor::new(bytes),
            Message::Header(header) => self.header = header,
            Message::Note(text) => self.remarks.push((false, text)),
            Message::Warning(text) => self.remarks.push((true, text)),
            Message::Fields(_) | Message::Batch(_) => {}
        }
    }
}

/// The command's stdout. An error holds the exception, which PyO3 takes out again.
impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.position() == self.unread.get_ref().len() as u64 {
            match self.next().map_err(io::Error::other)? {
                Some(message) => self.keep(message),
                None => break,
            }
        }
        self.unread.read(buffer)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.work.cancel();
    }
}

/// When one thread of cancelled work unwinds, those that waited for it may panic. That is no news.
pub fn silence_cancelled_work() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !Work::current().is_some_and(|work| work.is_cancelled()) {
            report(panic);
        }
    }));
}
