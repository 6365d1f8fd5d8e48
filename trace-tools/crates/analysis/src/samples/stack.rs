//! The frames of one sample, and the function, line and loop that it counts for.

use std::sync::Arc;

use trace_format::{Frame, Module, NamedFrame, SampledFrame, Samples, SiteId};
use trace_load::symbols::{Frames, Location, is_packaged, start_up_frames};
use trace_load::{Rank, Run};

use super::{KERNEL, Path};

/// One frame, with the functions that are inlined into it.
pub(super) struct Located<'a> {
    /// Its module and return address, unless it is interpreted.
    native: Option<(&'a Module, u64)>,
    locations: Frames,
}

impl<'a> Located<'a> {
    /// What each frame of a batch stands for, innermost first. That is a whole path for the opener of a region.
    pub fn all(run: &Run, rank: &'a Rank, batch: &'a Samples) -> Vec<Vec<Self>> {
        let definitions = &rank.trace.definitions;
        let native = |module, address| Self {
            native: Some((module, address)),
            locations: run.symbols.binaries.frames(module, address),
        };
        let of_site = |frame: &Frame| match frame {
            Frame::Native { module, address } => Some(native(definitions.modules.get(module)?, *address)),
            Frame::Source { function, file, line } => Some(Self::source(function, file, *line)),
        };
        let of_batch = |frame: &SampledFrame| match (frame.module, batch.name_of(frame)) {
            (Some(module), _) => vec![native(&batch.modules[module as usize], frame.address)],
            (_, Some(NamedFrame::Line { function, file, line })) => {
                vec![Self::source(function, file, *line)]
            }
            // The site's first frame is the region's body, which the sample has itself.
            (_, Some(NamedFrame::Opener(site))) => definitions
                .sites
                .get(site)
                .iter()
                .flat_map(|site| site.frames.iter().skip(1))
                .filter_map(of_site)
                .collect(),
            _ if *frame == SampledFrame::KERNEL => vec![Self::source(KERNEL, "", 0)],
            _ => Vec::new(),
        };
        batch.frames.iter().map(of_batch).collect()
    }

    fn source(function: &str, file: &str, line: u32) -> Self {
        let location = Location::in_source(function, file, line);
        Self { native: None, locations: Frames::from([Arc::new(location)]) }
    }

    /// Its innermost line that is the program's own, and not a library's or a system header's.
    fn own_line(&self) -> Option<&Arc<Location>> {
        if self.native.is_some_and(|(module, _)| is_packaged(&String::from_utf8_lossy(&module.path))) {
            return None;
        }
        self.locations
            .iter()
            .find(|it| it.line.is_some() && it.file.as_deref().is_some_and(|file| !is_packaged(file)))
    }
}

/// The stack of a sample.
pub struct Stack<'a> {
    run: &'a Run,
    /// Innermost first.
    frames: Vec<&'a Located<'a>>,
    /// The site of the parallel region that it is in, or none.
    pub opener: SiteId,
}

impl<'a> Stack<'a> {
    /// The stack that ends in the frame of `batch` at this `place`.
    pub(super) fn new(run: &'a Run, batch: &Samples, located: &'a [Vec<Located<'a>>], place: u32) -> Self {
        let places =
            || std::iter::successors(Some(place as usize), |&at| Some(batch.frames[at].caller? as usize));
        let opener = match places().last().and_then(|outermost| batch.name_of(&batch.frames[outermost])) {
            Some(NamedFrame::Opener(site)) => *site,
            _ => SiteId::NONE,
        };
        Self { run, frames: places().flat_map(|at| &located[at]).collect(), opener }
    }

    fn locations(&self) -> impl DoubleEndedIterator<Item = &'a Arc<Location>> {
        self.frames.iter().flat_map(|frame| frame.locations.iter())
    }

    /// The innermost function. Each instruction of one without a name would be a function of its own, so
    /// those go by their binary.
    pub fn function(&self) -> String {
        match self.locations().next() {
            Some(innermost) if innermost.has_name() => innermost.caller.clone(),
            Some(innermost) => {
                format!("[{}]", innermost.caller.rsplit_once('+').map_or(&*innermost.caller, |it| it.0))
            }
            None => Location::UNKNOWN.into(),
        }
    }

    /// Its functions, without the C library's start-up.
    pub fn path(&self) -> Path {
        let functions = Vec::from_iter(self.locations().rev().map(|it| it.caller.as_str()));
        let callers = &functions[start_up_frames(&functions)..functions.len().saturating_sub(1)];
        callers.iter().map(|&name| name.into()).chain([self.function()]).collect()
    }

    /// The functions of its [`path`](Self::path), each with the line that it is at.
    pub fn lines(&self) -> Vec<Location> {
        let mut places = self.locations();
        let line = |caller| match places.next() {
            Some(place) => Location { caller, address: None, ..Location::clone(place) },
            None => Location::in_source(&caller, "", 0),
        };
        let mut lines = Vec::from_iter(self.path().into_iter().rev().map(line));
        lines.reverse();
        lines
    }

    /// The innermost line of the program's own. So the time in a library goes to the line that has called it.
    /// Without such a line it is any innermost line, or else just the innermost function.
    pub fn line(&self) -> Arc<Location> {
        let own = self.frames.iter().find_map(|frame| frame.own_line());
        let known = own.or_else(|| self.locations().next().filter(|it| it.line.is_some())).cloned();
        known.unwrap_or_else(|| {
            Arc::new(Location { caller: self.function(), file: None, line: None, address: None })
        })
    }

    /// The head of the innermost loop around that line, which may be a loop of one of its callers.
    pub fn loop_head(&self) -> Option<Arc<Location>> {
        let binaries = &self.run.symbols.binaries;
        let own = self.frames.iter().position(|frame| frame.own_line().is_some()).unwrap_or(0);
        // The loops of an interpreted function are not known, so none further out is the innermost.
        self.frames[own..].iter().map_while(|frame| frame.native).find_map(|(module, address)| {
            let flow = binaries.control_flow(module, address)?;
            Some(binaries.loop_head(module, &flow, *flow.loops_around(address).last()?))
        })
    }
}
