//! One thread's events on their way out: their numbers, and the folds of failed polls.

use trace_format::*;

use super::sink::Sink;

/// An event that has no number yet. It refers to requests by their ids.
pub struct Draft {
    pub function: Function,
    pub site: SiteId,
    pub depth: u8,
    pub actions: Vec<Action>,
    pub start: Nanos,
    pub end: Nanos,
    pub time: Nanos,
    pub calls: u64,
}

impl Draft {
    /// One that takes no time.
    pub fn instant(function: Function, site: SiteId, at: Nanos, actions: Vec<Action>) -> Self {
        Self { function, site, depth: 0, actions, start: at, end: at, time: Nanos(0), calls: 1 }
    }
}

pub struct Emitter {
    thread: ThreadId,
    next_event: u64,
    next_request: u64,
    /// The failed polls since the last other event, oldest first.
    folds: Vec<Draft>,
}

impl Emitter {
    pub fn new(thread: ThreadId) -> Self {
        Self { thread, next_event: 0, next_request: 0, folds: Vec::new() }
    }

    /// Adds failed polls to the earlier ones from their site.
    pub fn fold(&mut self, polls: Draft) {
        match self.folds.iter_mut().find(|fold| (fold.site, fold.depth) == (polls.site, polls.depth)) {
            Some(fold) => {
                (fold.end, fold.time) = (fold.end.max(polls.end), fold.time + polls.time);
                fold.calls = fold.calls.saturating_add(polls.calls);
                if fold.actions != polls.actions {
                    let news =
                        Vec::from_iter(polls.actions.into_iter().filter(|it| !fold.actions.contains(it)));
                    fold.actions.extend(news);
                }
            }
            None => self.folds.push(polls),
        }
    }

    /// Writes the folds, none of which goes on after `moment`.
    pub fn close_folds(&mut self, sink: &mut dyn Sink, moment: Nanos) {
        for mut fold in std::mem::take(&mut self.folds) {
            fold.end = fold.end.min(moment).max(fold.start + fold.time);
            self.write(sink, &mut fold, true);
        }
    }

    /// Writes an event that is no failed poll.
    pub fn emit<'d>(&mut self, sink: &mut dyn Sink, draft: &'d mut Draft) -> Event<'d> {
        self.close_folds(sink, draft.start);
        self.write(sink, draft, false)
    }

    fn write<'d>(&mut self, sink: &mut dyn Sink, draft: &'d mut Draft, failed_poll: bool) -> Event<'d> {
        let Self { thread, next_event: number, next_request, .. } = *self;
        for action in &mut draft.actions {
            self.next_request += u64::from(action.started().is_some());
            if let Action::Request(Request { request, .. }) = action
                && let RequestRef::Id(id) = *request
            {
                *request = RequestRef::to(id, thread, next_request);
            }
        }
        self.next_event += 1;
        let Draft { function, site, depth, ref actions, start, end, time, calls } = *draft;
        let shape = Shape { function, site, depth, truncated: false, failed_poll, actions };
        let event = Event { thread, number, shape, start, end, time, calls, next_request };
        sink.event(&event);
        event
    }
}
