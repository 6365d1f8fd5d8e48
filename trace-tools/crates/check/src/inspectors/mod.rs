//! The list of inspectors.

mod buffers;
mod failures;
mod handles;

use serde::{Deserialize, Serialize};
use trace_format::{Action, Event};
use trace_load::Rank;
use trace_replay::Ended;

use crate::collector::Collector;
use crate::inspector::Inspector;
use crate::stamp::Stamp;

macro_rules! inspectors {
    ($($module:ident::$inspector:ident,)*) => {
        /// One rank's inspectors.
        #[derive(Default, Serialize, Deserialize)]
        pub(crate) struct Inspectors { $($module: $module::$inspector,)* }

        impl Inspector for Inspectors {
            #[inline(always)]
            fn see(&mut self, rank: &Rank, event: &Event<'_>, action: &Action, found: &mut Collector<'_>) {
                $(self.$module.see(rank, event, action, found);)*
            }

            #[inline(always)]
            fn end(&mut self, ended: Ended<'_, Stamp>, found: &mut Collector<'_>) {
                $(self.$module.end(ended.clone(), found);)*
            }

            fn finish(ranks: &[(&Self, bool)], found: &mut Collector<'_>) {
                $(
                    let own = Vec::from_iter(ranks.iter().map(|&(all, is_whole)| (&all.$module, is_whole)));
                    $module::$inspector::finish(&own, found);
                )*
            }
        }
    };
}

inspectors! {
    buffers::Buffers,
    failures::Failures,
    handles::HandleLeaks,
}
