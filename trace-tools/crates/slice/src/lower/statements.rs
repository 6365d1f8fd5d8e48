//! Makes an instance of a function: a site for each statement, in the order of the text.

use super::callees::{Callee, Slot};
use super::memory::Location;
use super::value::Value;
use super::{Context, Lowerer, NOWHERE};
use crate::graph::{Instance, InstanceId, Role, Site, SiteId};
use crate::ir::{Class, Expr, Function, FunctionId, Kind, Op, Statement, Type};

impl<'p> Lowerer<'p> {
    /// With `arguments`, an instance for the current call alone. Without, one that all calls share.
    pub(super) fn instantiate(&mut self, id: FunctionId, arguments: Option<&[Value]>) -> Callee {
        let function = &self.program.functions[id.index()];
        let (caller, instance) = (self.at, InstanceId::new(self.graph.instances.len()));
        let floating = arguments.is_none() || self.graph.instance_of(self.site()).floating;
        let first_site = self.graph.sites.len();
        let entry = SiteId::new(first_site);
        let running = self.graph.node(entry, Role::Plain);
        let demanded = self.graph.node(entry, Role::Demand);
        self.graph.instances.push(Instance { function: Some(id), first_site, running, demanded, floating });
        self.graph.needs(self.graph.root(), [self.graph.kept[id.index()][0]]);
        for statement in 0..function.statements.len() {
            let site = SiteId::new(first_site + statement);
            let kept = self.graph.kept[id.index()][statement];
            let runs = self.graph.node(site, Role::Plain);
            let gate = self.graph.gate(site, [kept, running]);
            self.graph.edges.extend([(gate, runs), (runs, kept)]);
            let site =
                Site { instance, statement, runs, first: 0, last: 0, earliest: 0, latest: 0, jumbled: false };
            self.graph.sites.push(site);
            self.round_of.push(None);
        }

        self.at =
            Context { site: entry, conditional: false, ..if arguments.is_some() { caller } else { NOWHERE } };
        let types = function.parameters.iter().map(|parameter| self.program.vars[parameter.index()].ty);
        let parameters = types.chain([Type::POINTER]).map(|ty| self.slot(ty, Role::Plain)).collect();
        let callee = Callee { instance, parameters, result: self.slot(function.result, Role::Result) };
        if arguments.is_none() {
            self.shared.insert(id, callee.clone());
        }
        self.receive_arguments(function, &callee, arguments.unwrap_or_default());
        let goes_back =
            |(index, statement): (usize, &Statement)| matches!(statement.kind, Kind::Goto(to) if to < index);
        let repeats = function.statements.iter().enumerate().any(goes_back);
        self.at.certain &= !function.statements.iter().any(|statement| matches!(statement.kind, Kind::Label));
        self.in_round(repeats, |this| _ = this.statement(function, &callee, 0));
        // The compiler relies on it, so the exits stay even if nothing that matters comes after them.
        if self.program.symbols[function.symbol.index()].never_returns {
            let alive = self.still_alive();
            self.graph.needs(running, [alive]);
        }
        self.at = caller;
        callee
    }

    fn slot(&mut self, ty: Type, role: Role) -> Slot {
        let leaves = 0..self.leaf_count(ty);
        let leaves = leaves.map(|_| (self.graph.node(self.at.site, role), self.pointers.pointer())).collect();
        Slot { leaves, is_struct: matches!(ty.class, Class::Record(_)) }
    }

    fn receive_arguments(&mut self, function: &Function, callee: &Callee, known: &[Value]) {
        for (index, (&id, slot)) in function.parameters.iter().zip(&callee.parameters).enumerate() {
            let location = self.locate_variable(id);
            let ty = self.program.vars[id.index()].ty;
            self.store(&location, ty, &slot.value());
            if let Some(value) = known.get(index) {
                self.note_constant(&Expr::new(Op::Var(id), ty), value);
            }
        }
        let rest = self.pointers.blob();
        self.variadic.insert(callee.instance, rest);
        let location = Location::at(self.pointers.address(rest), true);
        self.store(&location, Type::POINTER, &callee.parameters[function.parameters.len()].value());
    }

    /// If `repeats`, anything that `lower` adds may run after anything else that it adds.
    fn in_round(&mut self, repeats: bool, lower: impl FnOnce(&mut Self)) {
        if !repeats || self.at.round.is_some() {
            return lower(self);
        }
        let round = self.rounds.len();
        self.rounds.push((self.position + 1, 0));
        self.at.round = Some(round);
        lower(self);
        self.at.round = None;
        self.rounds[round].1 = self.position;
    }

    /// Returns whether a jump in it may skip what follows.
    fn statement(&mut self, function: &'p Function, callee: &Callee, index: usize) -> bool {
        let statement = &function.statements[index];
        let site = SiteId::new(self.graph.instances[callee.instance.index()].first_site + index);
        self.offer_charge(function, site);
        let is_loop = statement.repeats();
        let Context { certain, repeater, .. } = self.at;
        let steady_body = steady_body(function, index).filter(|_| certain && repeater.is_none());
        self.at.certain &= !is_loop && !statement.unordered;
        let mut skips = false;
        self.in_round(is_loop || statement.unordered, |this| {
            this.evaluate(function, callee, site);
            this.at.certain &= !matches!(statement.kind, Kind::If | Kind::Switch);
            for child in function.children(index) {
                if steady_body.is_some() {
                    (this.at.certain, this.at.repeater) = (steady_body == Some(child), Some(site));
                }
                skips |= this.statement(function, callee, child);
                this.at.certain &= !skips;
            }
        });
        (self.at.certain, self.at.repeater) = (certain, repeater);
        let is_once =
            |target: usize| matches!(&function.statements[target].kind, Kind::Loop(shape) if shape.once);
        match statement.kind {
            Kind::Return => !self.is_main(function),
            Kind::Break | Kind::Continue => function.jump_target(index).is_some_and(is_once),
            _ => skips,
        }
    }

    fn evaluate(&mut self, function: &Function, callee: &Callee, site: SiteId) {
        self.at.site = site;
        let statement = &function.statements[self.site().statement];
        let (mut calls, mut jumbled) = (0, statement.unordered);
        for expression in &statement.expressions {
            expression.walk(&mut |part| {
                calls += usize::from(matches!(part.op, Op::Call(..)));
                jumbled |= matches!(part.op, Op::Jumble(_));
            });
        }
        // C leaves open in which order the calls in one expression run.
        self.in_round(jumbled || calls > 1, |this| {
            this.position += 1;
            let first = this.position;
            if let Some((last, others)) = statement.expressions.split_last() {
                others.iter().for_each(|expression| _ = this.value(expression));
                match (&statement.kind, &last.op) {
                    (Kind::If, Op::Required(condition)) => this.decide(function, condition),
                    (Kind::Return, _) => {
                        let result = this.value(last);
                        this.give_result(function, callee, &result);
                    }
                    _ => _ = this.value(last),
                }
            }
            this.round_of[site.index()] = this.at.round;
            let site = &mut this.graph.sites[site.index()];
            (site.first, site.last, site.jumbled) = (first, this.position, jumbled);
        });
    }

    /// The condition of an `if` must be right only if a branch stays.
    fn decide(&mut self, function: &Function, condition: &Expr) {
        let value = self.value(condition);
        let inputs = self.merge([&value]).inputs;
        let Some((id, index)) = self.graph.statement_of(self.site()) else { return };
        let only = function.statements[index].only_guards;
        for branch in only.map_or_else(|| function.children(index).collect(), |only| vec![only]) {
            let decided = self.graph.gate(self.at.site, [self.graph.kept((id, branch)), self.site().runs]);
            self.graph.needs(decided, inputs.iter().copied());
        }
    }

    fn give_result(&mut self, function: &Function, callee: &Callee, result: &Value) {
        let runs = self.site().runs;
        for (value, &(needed, pointer)) in
            self.spread(result, callee.result.leaves.len()).iter().zip(&callee.result.leaves)
        {
            let node = self.join(value.inputs.iter().copied().chain([runs]));
            self.graph.needs(needed, [node]);
            // A launcher takes a wrong exit status for a failure.
            self.graph.needs(runs, self.is_main(function).then_some(node));
            if let Some(value) = value.pointer {
                self.pointers.copy(value, pointer);
            }
        }
    }

    fn is_main(&self, function: &Function) -> bool {
        self.program.symbols[function.symbol.index()].name == "main"
    }
}

/// The body of a loop in which each pass runs to the end, unless it is the last.
fn steady_body(function: &Function, index: usize) -> Option<usize> {
    let statement = &function.statements[index];
    let Kind::Loop(shape) = &statement.kind else { return None };
    let cuts_short = |jump: usize| {
        matches!(function.statements[jump].kind, Kind::Continue) && function.jump_target(jump) == Some(index)
    };
    (!shape.once && !statement.unordered && !(index..statement.end).any(cuts_short)).then_some(shape.body)
}
