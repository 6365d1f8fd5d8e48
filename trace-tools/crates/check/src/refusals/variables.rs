//! Buffers that do not fit the variables which the program has declared for them (MPI 4.1, 3.3.1).

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use trace_base::order::Order;
use trace_format::*;
use trace_load::symbols::{Sought, Variable};
use trace_load::{Rank, Run};

/// The objections that the tracer would have made if it knew the variables, each with its rank.
pub(super) fn objections(run: &Run) -> Vec<(&Rank, Objection)> {
    let (mut by_module, mut objections) =
        (FxHashMap::<&Module, BTreeMap<Sought, Vec<_>>>::default(), Vec::new());
    for rank in &run.ranks {
        let definitions = &rank.trace.definitions;
        for used in definitions.buffer_uses.values() {
            let Some(module) = definitions.modules.get(&used.module) else { continue };
            by_module
                .entry(module)
                .or_default()
                .entry(sought(definitions, used))
                .or_default()
                .push((rank, used));
        }
    }
    for (module, uses) in by_module {
        let found = run.symbols.binaries.variables(module, &Vec::from_iter(uses.keys()));
        for (variables, uses) in found.iter().zip(uses.into_values()) {
            for (rank, used) in uses {
                // Of variables that share their memory, the one that fits best is meant.
                let breaches = variables.iter().map(|variable| breach(used, variable));
                let Some(Some(breach)) = breaches.min_by_key(|it| it.as_ref().map(|it| it.gravity)) else {
                    continue;
                };
                let &BufferUse { function, site, thread, at, .. } = used;
                objections
                    .push((rank, Objection { function, site, thread, at, answer: Answer::Awaited, breach }));
            }
        }
    }
    objections.order_by_key(|(rank, objection)| (rank.id(), objection.at));
    objections
}

fn sought(definitions: &Definitions, used: &BufferUse) -> Sought {
    let frames = definitions.sites.get(&used.site).map_or(&[][..], |site| &site.frames);
    let in_module = |frame: &Frame| match *frame {
        Frame::Native { module, address } if module == used.module => Some(address),
        _ => None,
    };
    Sought {
        storage: used.storage,
        data: (used.data.start, used.data.end),
        call: frames.first().and_then(in_module),
        path: frames.iter().filter_map(in_module).collect(),
    }
}

fn breach(used: &BufferUse, variable: &Variable) -> Option<Breach> {
    let (data, room) = (&used.data, &variable.bytes);
    if used.premise.start < room.start || used.premise.end > room.end {
        return None;
    }
    let inside = data.start.max(room.start)..data.end.min(room.end);
    let overruns = inside != *data;
    if let Some(((culprit, given), declared)) = used.datatype.as_ref().zip(variable.scalar.as_ref())
        && let Some(gravity) = misfit(given, declared)
        && (!overruns || given.size > declared.size)
    {
        // Programs do move a whole variable in other units, and hand work space on as another type.
        let may_be_meant = data == room && given.size != declared.size || !variable.is_callers_own;
        let gravity = if may_be_meant && !overruns { Gravity::Unportable } else { gravity };
        let flaw = Flaw::OtherVariableType {
            element: given.name.clone(),
            variable: variable.name.clone(),
            declared: declared.name.clone(),
        };
        return Some(Breach { gravity, culprit: Some(culprit.clone()), flaw });
    }
    let [needed, room] = [data, &inside].map(|bytes| Bytes(bytes.end.abs_diff(bytes.start)));
    overruns.then(|| Breach {
        gravity: Gravity::Invalid,
        culprit: Some(used.count.clone()),
        flaw: Flaw::PastVariable { needed, variable: variable.name.clone(), room },
    })
}

/// How grave it is to give one type for data that is declared as another, unless they agree.
fn misfit(given: &Scalar, declared: &Scalar) -> Option<Gravity> {
    use ScalarEncoding::*;
    let is_pair_of = |pair: &Scalar, part: &Scalar| pair.size.0 / 2 == part.size.0;
    match (given.encoding, declared.encoding) {
        (Complex, Real) if is_pair_of(given, declared) => None,
        (Real, Complex) if is_pair_of(declared, given) => None,
        _ if given.size != declared.size => Some(Gravity::Invalid),
        (one, other) if one == other => None,
        (Real | Complex, _) | (_, Real | Complex) => Some(Gravity::Invalid),
        (Integer, _) | (_, Integer) => None,
        // The bits arrive as they were, and only some reductions differ.
        _ => Some(Gravity::Unportable),
    }
}
