//! The calls of one thread in which its loops are looked for. They are read again for each pass, and never kept.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_format::{Family, Frame, Function, Nanos, SiteId, ThreadId};
use trace_load::symbols::start_up_frames_by_module;
use trace_load::{Item, Rank, Run};

/// The place of a [`Kind`] in [`Calls::kinds`].
pub type KindId = usize;

/// The calls of one MPI function from one stack.
pub struct Kind {
    pub function: Function,
    /// One of the sites with that stack. They differ in their regions.
    pub site: SiteId,
    /// How many calls there are.
    pub calls: u64,
}

pub struct Calls<'a> {
    pub rank: &'a Rank,
    thread: ThreadId,
    window: Range<Nanos>,
    /// In the order of their first calls.
    pub kinds: Vec<Kind>,
    by_site: FxHashMap<(Function, SiteId), KindId>,
    /// How often a call of one kind is followed by one of another.
    pub successions: FxHashMap<(KindId, KindId), u64>,
}

impl<'a> Calls<'a> {
    /// The calls that begin in `window`. One whose path is cut short, or lies in an exception handler, would seem to
    /// leave the loops that it is in. Such calls are left out, unless they are half of all.
    pub fn of(run: &Run, rank: &'a Rank, thread: ThreadId, window: Range<Nanos>) -> Self {
        let is_placed = |site| {
            run.path(rank, site).cut.is_none()
                && !frames_at(rank, site).iter().any(|it| is_unreachable(run, rank, it))
        };
        let all = Self::from_sites(rank, thread, window.clone(), |_| true);
        let unplaced: u64 =
            all.kinds.iter().filter(|kind| !is_placed(kind.site)).map(|kind| kind.calls).sum();
        match unplaced > 0 && unplaced * 2 < all.count() {
            true => Self::from_sites(rank, thread, window, is_placed),
            false => all,
        }
    }

    fn from_sites(
        rank: &'a Rank,
        thread: ThreadId,
        window: Range<Nanos>,
        keeps: impl Fn(SiteId) -> bool,
    ) -> Self {
        let (mut kinds, mut by_site) = (Vec::<Kind>::new(), FxHashMap::default());
        let mut by_stack = FxHashMap::<(Function, &[Frame]), KindId>::default();
        let (mut successions, mut previous) = (FxHashMap::default(), None);
        for_each_call(rank, thread, &window, |function, site, _| {
            let kind = *by_site.entry((function, site)).or_insert_with(|| {
                keeps(site).then(|| {
                    *by_stack.entry((function, frames_at(rank, site))).or_insert_with(|| {
                        kinds.push(Kind { function, site, calls: 0 });
                        kinds.len() - 1
                    })
                })
            });
            let Some(kind) = kind else { return };
            kinds[kind].calls += 1;
            if let Some(previous) = previous.replace(kind) {
                *successions.entry((previous, kind)).or_default() += 1;
            }
        });
        let by_site = by_site.into_iter().filter_map(|(site, kind)| Some((site, kind?))).collect();
        Self { rank, thread, window, kinds, by_site, successions }
    }

    /// How many there are.
    pub fn count(&self) -> u64 {
        self.kinds.iter().map(|kind| kind.calls).sum()
    }

    /// The part of the rank's run time in which they lie.
    pub fn run_time(&self) -> Range<Nanos> {
        let life = self.rank.run_time();
        life.start.max(self.window.start)..life.end.min(self.window.end)
    }

    /// Visits the kind and time of each, in order.
    pub fn for_each(&self, mut visit: impl FnMut(KindId, Range<Nanos>)) {
        for_each_call(self.rank, self.thread, &self.window, |function, site, time| {
            self.by_site.get(&(function, site)).inspect(|&&kind| visit(kind, time));
        });
    }
}

/// The stack of a site, innermost first. The frames that only start the process or thread are left out, since a cut
/// may take some of them.
pub fn frames_at(rank: &Rank, site: SiteId) -> &[Frame] {
    let definitions = &rank.trace.definitions;
    let frames = definitions.sites.get(&site).map_or(&[][..], |site| &site.frames);
    let file_name = |frame: &Frame| {
        let Frame::Native { module, .. } = frame else { return None };
        str::from_utf8(definitions.modules.get(module)?.path.rsplit(|&byte| byte == b'/').next()?).ok()
    };
    let modules = Vec::from_iter(frames.iter().rev().map(|frame| file_name(frame).unwrap_or_default()));
    &frames[..frames.len() - start_up_frames_by_module(&modules)]
}

/// Whether a frame's function is at hand, and has no known way from its entry to the frame's call.
fn is_unreachable(run: &Run, rank: &Rank, frame: &Frame) -> bool {
    let &Frame::Native { module, address } = frame else { return false };
    let module = rank.trace.definitions.modules.get(&module);
    let flow = module.and_then(|module| run.symbols.binaries.control_flow(module, address));
    flow.is_some_and(|flow| flow.is_out_of_reach(address))
}

/// Failed polls are left out, since a fold of them hides their order.
fn for_each_call(
    rank: &Rank,
    thread: ThreadId,
    window: &Range<Nanos>,
    mut visit: impl FnMut(Function, SiteId, Range<Nanos>),
) {
    let mut stream = rank.thread_stream(thread);
    while let Some(item) = stream.next() {
        if let Item::Event(event) = item
            && !event.shape.failed_poll
            && event.shape.depth == 0
            && !matches!(
                event.shape.function.family(),
                Family::Marker | Family::PlainFile | Family::Environment
            )
            && window.contains(&event.start)
        {
            visit(event.shape.function, event.shape.site, event.start..event.end);
        }
    }
}
