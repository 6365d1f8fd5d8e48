//! Call paths as OTF2's tree of calling contexts.

use trace_base::numbering::Numbering;
use trace_load::symbols::Location;

use super::definitions::{Code, Registry};

/// A region, the place in its source, and the context of its caller.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Context {
    pub region: u32,
    pub source: Option<u32>,
    pub parent: Option<u32>,
}

impl Registry {
    /// The context of `lines`, outermost first, within `parent`.
    pub fn context<'l>(
        &mut self,
        parent: Option<u32>,
        lines: impl Iterator<Item = &'l Location>,
    ) -> Option<u32> {
        lines.fold(parent, |parent, Location { caller, file, line, .. }| {
            let region = self.regions.number(Code::Function(caller.clone(), file.clone()));
            let source = file.clone().zip(*line).map(|place| self.sources.number(place));
            Some(self.contexts.number(Context { region, source, parent }))
        })
    }
}

/// One more than the number of functions that a thread has entered on its way from one context to the next.
pub fn unwind_distance(contexts: &Numbering<Context>, from: Option<u32>, to: u32) -> u32 {
    let [from, to] = [from, Some(to)].map(|innermost| {
        let find = |id: Option<u32>| id.map(|id| contexts.values()[id as usize]);
        Vec::from_iter(std::iter::successors(find(innermost), |context| find(context.parent)))
    });
    // Of the two first that differ, the function is the same if it has only gone on to another line.
    let pairs = || from.iter().rev().zip(to.iter().rev());
    let same = pairs().take_while(|(before, now)| before == now).count();
    let has_gone_on = pairs().nth(same).is_some_and(|(before, now)| before.region == now.region);
    (to.len() - same - usize::from(has_gone_on)) as u32 + 1
}
