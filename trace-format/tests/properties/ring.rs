//! Whatever the order in which producer, flusher and reader act, each call is read exactly once.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use fastrand::Rng;
use trace_format::codec::segment::{Position, Progress};
use trace_format::file::Drain;
use trace_format::file::Writer;
use trace_format::ring::{Flusher, Geometry, Producer, Ticket};
use trace_format::*;

use crate::books::{Books, Entry, assert_same, requests_started, sound_books};
use crate::for_each_seed;
use crate::random::{self, number, pick};
use crate::specimens::{file_and_ring, ring_of};

/// How many sites' polls are folded at once.
const FOLDS: usize = 32;

/// The flusher's side. A producer that finds its ring full makes it run.
#[derive(Clone)]
struct Disk(Arc<Mutex<(Drain, Writer)>>);

impl Disk {
    fn write_sealed(&self) -> bool {
        let (drain, writer) = &mut *self.0.lock().unwrap();
        drain.write_sealed(writer).unwrap()
    }

    fn write_all(&self) {
        let (drain, writer) = &mut *self.0.lock().unwrap();
        let threads = Vec::from_iter(drain.write_all(writer).unwrap());
        writer.write_state(State { threads, ..State::default() }).unwrap();
    }
}

impl Flusher for Disk {
    fn make_room(&mut self, has_room: &dyn Fn() -> bool) -> bool {
        while !has_room() {
            assert!(self.write_sealed() || has_room());
        }
        true
    }

    fn write_through(&mut self, position: Position, segment: Vec<u64>) -> bool {
        let ((drain, writer), mut progress) = (&mut *self.0.lock().unwrap(), Progress::default());
        progress.restart(position);
        drain.write_all(writer).and_then(|_| writer.write_segment(&segment, &mut progress)).unwrap()
    }
}

/// Makes random calls, and keeps books of what a reader must find.
struct Application {
    producer: Producer,
    books: Books,
    /// Where the thread stands, but for its open folds.
    now: Position,
    folds: Vec<Entry>,
    calls: Vec<(Ticket, Entry)>,
    names: u32,
    usual: Vec<Vec<Action>>,
    /// How many steps in a hundred are polls, and from how many sites.
    polling: (u8, u32),
    /// The template of each site of transfers.
    templates: [Option<Template>; 4],
}

impl Application {
    fn start(random: &mut Rng, folder: &Path) -> (Self, Disk, PathBuf) {
        let (path, writer, ring) = file_and_ring(folder, Geometry::MIN * pick(random, &[1, 1, 2, 16]));
        let disk = Disk(Arc::new(Mutex::new((Drain::new(ring), writer))));
        let mut producer = Producer::new(ring, Box::new(disk.clone()));
        producer.adopt(ThreadId(0), Ticks(0));
        let application = Self {
            producer,
            books: Books::new(),
            now: Position::default(),
            folds: Vec::new(),
            calls: Vec::new(),
            names: 0,
            usual: (0..pick(random, &[2, 100])).map(|_| random::actions(random, 40)).collect(),
            polling: pick(random, &[(10, 2), (50, 3), (97, 60)]),
            templates: Default::default(),
        };
        (application, disk, path)
    }

    fn tick(&mut self, random: &mut Rng) -> Ticks {
        self.now.time += Ticks(1 + number(random, 26));
        self.now.time
    }

    fn entry(&mut self, random: &mut Rng, site: u32, actions: Vec<Action>) -> Entry {
        let head = Head::new(Function::Test, SiteId(site), self.calls.len() as u8);
        let span = Span::call(self.tick(random), self.tick(random));
        Entry { head, actions, span, next_request: self.now.request }
    }

    fn book(&mut self, entry: Entry) {
        let (next_request, started) = (self.now.request, requests_started(&entry.actions));
        self.books.insert((self.now.thread, self.now.event), Entry { next_request, ..entry });
        (self.now.event, self.now.request) = (self.now.event + 1, next_request + started);
    }

    fn book_folds(&mut self) {
        std::mem::take(&mut self.folds).into_iter().for_each(|fold| self.book(fold));
    }

    /// Makes a call that is no variant, up to its return.
    fn enter(&mut self, call: &Entry) -> Ticket {
        self.producer.enter(&mut Template::new(call.head, &call.actions), &[], call.span.start)
    }

    /// Makes one of a few calls with some tags and sizes, as a variant of the first from its site.
    /// It may leave that in progress.
    fn transfer(&mut self, random: &mut Rng) {
        if !self.calls.is_empty() {
            return;
        }
        let site = random.usize(..self.templates.len());
        let (count, bits) = ([1, 1, 2, 40][site], pick(random, &[1, 1, 8, 32]));
        let send = |peer| {
            let (tag, bytes) =
                (Tag(number(random, bits) as i32 & i32::MAX), Bytes(number(random, bits) as u32 as u64));
            let message =
                Message { peer: Peer::Rank(CommRank(peer)), tag, bytes, ..Message::on(CommId::WORLD) };
            Action::Send(Transfer { message, mode: Mode::Standard, pending: site == 1, channel: 0 })
        };
        let actions = (0..count as u32).map(send).collect();
        let call = self.entry(random, 100 + site as u32, actions);
        let template = self.templates[site].get_or_insert_with(|| Template::new(call.head, &call.actions));
        let variant = Vec::from_iter(call.actions.iter().map(|action| action.tag_and_size()));
        let ticket = self.producer.enter(template, &variant, call.span.start);
        if random.u8(..10) == 0 {
            return self.calls.push((ticket, call));
        }
        self.producer.record(ticket, template, &variant, call.span.end);
        self.book_folds();
        self.book(call);
    }

    fn probe(&mut self, random: &mut Rng) -> Entry {
        let (site, tag) = (random.u32(..self.polling.1), Tag(random.i32(0..3)));
        self.entry(random, site, vec![Action::Probe(Message { tag, ..Message::on(CommId::WORLD) })])
    }

    fn poll(&mut self, random: &mut Rng) {
        let mut poll = self.probe(random);
        let Span { end, time, .. } = poll.span;
        let ticket = self.enter(&poll);
        self.producer.fold(ticket, poll.head, end, None);
        poll.head.0 |= Head::FAILED_POLL;
        if let Some(Entry { span, actions, .. }) = self.folds.iter_mut().find(|fold| fold.head == poll.head) {
            *span = Span { start: span.start, end, time: span.time + time, calls: span.calls + 1 };
            poll.actions.retain(|action| !actions.contains(action));
            return actions.extend(poll.actions);
        }
        if self.folds.len() == FOLDS {
            self.book_folds();
        }
        self.folds.push(poll);
    }

    fn step(&mut self, random: &mut Rng) {
        if random.u8(..100) < self.polling.0 {
            return self.poll(random);
        }
        match (random.u8(..40), self.calls.len()) {
            (0, 0) => {
                self.producer.vacate(self.now.time);
                self.book_folds();
                self.now =
                    Position { thread: ThreadId(self.now.thread.0 + 1), event: 0, request: 0, ..self.now };
                self.producer.adopt(self.now.thread, self.now.time);
            }
            (1, _) => {
                let name = "n".repeat(pick(random, &[1, 100, 2000]));
                self.producer.define(&Definition::CommName(CommId(self.names), name));
                self.names += 1;
            }
            (2, _) => {
                let marker = self.entry(random, 0, Vec::new());
                self.producer.mark(&mut Template::new(marker.head, &[]), marker.span);
                self.book_folds();
                self.book(marker);
            }
            (3..15, 0) => {
                let call = self.probe(random);
                let ticket = self.enter(&call);
                self.producer.record(
                    ticket,
                    &mut Template::new(call.head, &call.actions),
                    &[],
                    call.span.end,
                );
                self.book_folds();
                self.book(call);
            }
            (15..30, 0) => (0..pick(random, &[1, 1, 5, 80])).for_each(|_| self.transfer(random)),
            (_, 0) | (..10, ..4) => {
                let actions = self.usual[random.usize(..self.usual.len())].clone();
                let call = self.entry(random, 1, actions);
                let ticket = self.enter(&call);
                self.calls.push((ticket, call));
            }
            _ => {
                let (ticket, call) = self.calls.pop().unwrap();
                let span = Span::call(call.span.start, self.tick(random));
                self.producer.record(ticket, &mut Template::new(call.head, &call.actions), &[], span.end);
                self.book_folds();
                self.book(Entry { span, ..call });
            }
        }
    }

    /// The trace has every event, open fold, definition and call in progress, and no more.
    fn assert_all_in(&self, path: &Path) {
        let (trace, mut books) = (RankTrace::open(path).unwrap(), self.books.clone());
        books
            .extend((self.now.event..).map(|event| (self.now.thread, event)).zip(self.folds.iter().cloned()));
        assert_same(&sound_books(&trace), &books);
        assert_eq!(trace.definitions.comm_names.len(), self.names as usize);
        let [state] = &trace.threads[..] else { panic!("{:?}", trace.threads) };
        assert_eq!((state.thread, state.open_folds), (self.now.thread, self.folds.len()));
        let calls = self.calls.iter().map(|(_, call)| (call.span.start, call.head.with(&call.actions)));
        assert_eq!(
            Vec::from_iter(state.calls.iter().map(|call| (call.start, call.shape()))),
            Vec::from_iter(calls)
        );
    }
}

#[test]
fn a_reader_finds_everything_between_any_two_steps() {
    for_each_seed(40, |random| {
        let folder = tempfile::tempdir().unwrap();
        let (mut application, disk, path) = Application::start(random, folder.path());
        let flush_every = pick(random, &[4, 40, 4000]);
        for _ in 0..400 {
            application.step(random);
            match random.u32(..flush_every) {
                0 => disk.write_all(),
                1 => _ = disk.write_sealed(),
                _ => {}
            }
            if random.u8(..30) == 0 {
                application.assert_all_in(&path);
            }
        }
        // After a flush, a reader on another node lacks nothing either.
        disk.write_all();
        std::fs::remove_file(ring_of(&path)).unwrap();
        application.assert_all_in(&path);
    });
}

/// What a reader saw of a producer that went on: the events, and how many were finished when it began.
fn look(path: &Path, finished: &AtomicU64) -> (Books, u64) {
    let (at_least, trace) = (finished.load(SeqCst), RankTrace::open(path).unwrap());
    let mut books = sound_books(&trace);
    // An open fold may still grow.
    for state in &trace.threads {
        (1..=state.open_folds as u64)
            .for_each(|back| drop(books.remove(&(state.thread, state.events - back))));
    }
    (books, at_least)
}

#[test]
fn a_reader_finds_the_first_events_while_the_others_run() {
    for_each_seed(6, |random| {
        let folder = tempfile::tempdir().unwrap();
        let (mut application, disk, path) = Application::start(random, folder.path());
        let finished = AtomicU64::new(0);
        let mut seen = Vec::new();
        thread::scope(|scope| {
            let producer = Arc::new(scope.spawn(|| {
                for _ in 0..6000 {
                    application.step(random);
                    finished.store(application.books.len() as u64, SeqCst);
                    thread::sleep(std::time::Duration::from_micros(random.u64(..50).saturating_sub(48)));
                }
            }));
            let (watched, disk) = (producer.clone(), &disk);
            scope.spawn(move || {
                while !watched.is_finished() {
                    if !disk.write_sealed() {
                        disk.write_all();
                        thread::sleep(std::time::Duration::from_micros(200));
                    }
                }
            });
            while !producer.is_finished() {
                seen.push(look(&path, &finished));
            }
        });
        application.assert_all_in(&path);
        for (books, at_least) in seen {
            assert!(books.len() as u64 >= at_least);
            books.iter().zip(&application.books).for_each(|(read, written)| assert_eq!(read, written));
        }
    });
}
