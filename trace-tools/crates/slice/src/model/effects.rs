//! What each statement does, with the statements in it and the functions that it calls.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::graph::Graph;
use crate::ir::{FunctionId, Op, Passes, Program, Size, Statement, StatementId, Table};
use crate::lower::{Nature, is_pure, nature_of};

const FEW_PASSES: u64 = 16;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Effect {
    pub communicates: bool,
    /// It may take long: it has a loop that is not short, or calls a library for more than a number.
    pub is_heavy: bool,
    /// It may wait for files, sleep or other threads, so that processor time does not tell how long it takes.
    pub waits: bool,
    /// It calls a library whose work nothing in the source tells.
    pub is_opaque: bool,
}

impl Effect {
    fn or(self, other: Self) -> Self {
        Self {
            communicates: self.communicates || other.communicates,
            is_heavy: self.is_heavy || other.is_heavy,
            waits: self.waits || other.waits,
            is_opaque: self.is_opaque || other.is_opaque,
        }
    }
}

pub struct Effects {
    /// Of a statement's own expressions, without the functions that have source.
    pub own: Table<Effect>,
    pub whole: Table<Effect>,
    callees: FxHashMap<StatementId, BTreeSet<FunctionId>>,
}

impl Effects {
    pub fn new(program: &Program, graph: &Graph) -> Self {
        let mut callees: FxHashMap<_, BTreeSet<_>> = FxHashMap::default();
        for &(site, instance) in &graph.calls {
            if let Some(caller) = graph.statement_of(&graph.sites[site.index()]) {
                callees.entry(caller).or_default().extend(graph.instances[instance.index()].function);
            }
        }
        let own = Table::new(program, |statement| own_effect(program, program.statement(statement)));
        let mut effects = Self { whole: own.clone(), own, callees };
        while effects.spread(program) {}
        effects
    }

    /// Passes effects on to parents and callers. Returns whether there were new ones.
    fn spread(&mut self, program: &Program) -> bool {
        let mut has_changed = false;
        for (id, index) in program.statements().rev() {
            let children = program.functions[id.index()].children(index).map(|child| (id, child));
            let parts = children.chain(self.callees((id, index)).map(|callee| (callee, 0)));
            let effect = parts.fold(self.own[(id, index)], |all, part| all.or(self.whole[part]));
            has_changed |= std::mem::replace(&mut self.whole[(id, index)], effect) != effect;
        }
        has_changed
    }

    /// The functions with source that a statement's own expressions may call.
    pub fn callees(&self, statement: StatementId) -> impl Iterator<Item = FunctionId> + use<'_> {
        self.callees.get(&statement).into_iter().flatten().copied()
    }

    /// The functions that some statements may call, directly or not.
    pub fn reachable(
        &self,
        program: &Program,
        from: impl Iterator<Item = StatementId>,
    ) -> BTreeSet<FunctionId> {
        let mut pending: Vec<_> = from.flat_map(|statement| self.callees(statement)).collect();
        let mut found = BTreeSet::new();
        while let Some(function) = pending.pop() {
            if found.insert(function) {
                pending.extend(program.within((function, 0)).flat_map(|statement| self.callees(statement)));
            }
        }
        found
    }

    /// The functions that several threads may run at once.
    pub fn threaded(&self, program: &Program) -> BTreeSet<FunctionId> {
        self.reachable(program, program.statements().filter(|&it| program.statement(it).unordered))
    }
}

/// Whether it is a loop of a few passes whatever the input, such as one over the dimensions.
fn is_short(statement: &Statement) -> bool {
    let Some(Size::Passes(Passes { first, limit, .. })) = &statement.size else { return false };
    let ends = first.value.integer().zip(limit.value.integer());
    ends.is_some_and(|(first, limit)| first.abs_diff(limit) <= FEW_PASSES)
}

fn own_effect(program: &Program, statement: &Statement) -> Effect {
    let mut effect = Effect {
        is_heavy: statement.repeats() && !is_short(statement),
        waits: statement.unordered,
        ..Effect::default()
    };
    for expression in &statement.expressions {
        expression.walk(&mut |part| {
            let Op::Call(callee, ..) = &part.op else { return };
            let Op::Function(symbol) = callee.op else { return };
            let symbol = &program.symbols[symbol.index()];
            if !symbol.definitions.is_empty() || is_pure(&symbol.name) {
                return;
            }
            let (name, nature) = (&symbol.name, nature_of(&symbol.name));
            let uses_device =
                nature == Nature::UsesFiles || name.ends_with("sleep") || name.ends_with("read");
            let is_library = nature == Nature::Unknown || name.starts_with("cblas_") || name.ends_with('_');
            effect = effect.or(Effect {
                communicates: matches!(nature, Nature::Transfers | Nature::Coordinates),
                is_heavy: !name.contains("MPI") || nature == Nature::UsesFiles,
                waits: uses_device,
                is_opaque: (uses_device || is_library) && statement.size.is_none(),
            });
        });
    }
    effect
}
