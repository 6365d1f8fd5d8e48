//! What a skeleton needs in order to charge its clock before a statement: to get there, and to know the sizes.

use super::Lowerer;
use crate::control;
use crate::graph::{OUTSIDE, Role, SiteId};
use crate::ir::{Expr, Function, Kind, Name};

impl<'p> Lowerer<'p> {
    /// Adds the nodes for a site, if a charge before it is wanted. Nothing needs them yet.
    pub(super) fn offer_charge(&mut self, function: &'p Function, site: SiteId) {
        let Some((id, index)) = self.graph.statement_of(&self.graph.sites[site.index()]) else { return };
        let Some(sized) = self.wanted.get(&(id, index)).cloned() else { return };
        let statement = &function.statements[index];
        let instance = self.graph.instance_of(&self.graph.sites[site.index()]);
        let (running, demanded, first_site) = (instance.running, instance.demanded, instance.first_site);

        let skips =
            |&jump: &usize| control::reach(function, jump).is_some_and(|reach| reach.contains(&index));
        let jumps = (0..index).chain(statement.end..function.statements.len()).filter(skips);
        let way: Vec<_> = jumps.chain(statement.parent).map(|it| self.graph.kept((id, it))).collect();
        let reached = self.graph.node(site, Role::Plain);
        self.graph.needs(reached, way.into_iter().chain([demanded]));
        self.graph.arrivals.entry((id, index)).or_default().push(reached);

        let start = match &statement.kind {
            Kind::Loop(shape) => SiteId::new(first_site + shape.init.unwrap_or(index)),
            _ => site,
        };
        let before = self.at;
        (self.at.site, self.at.on_entry) = (start, true);
        for inner in sized {
            let known = match self.graph.sizes.get(&((id, index), inner)) {
                Some(&known) => known,
                None => self.graph.node(OUTSIDE, Role::Plain),
            };
            self.graph.sizes.insert(((id, index), inner), known);
            // The operands are evaluated without the statement, so what makes that safe is not needed by its running.
            let evaluated = self.graph.gate(start, [known, running]);
            let runs = std::mem::replace(&mut self.graph.sites[start.index()].runs, evaluated);
            let counters = function.counters(inner, index);
            for measure in function.statements[inner].measures() {
                self.require_apart_from(measure, &counters);
            }
            self.graph.sites[start.index()].runs = runs;
        }
        self.at = before;
    }

    /// The skeleton makes up the values of the `counters` itself.
    fn require_apart_from(&mut self, value: &Expr, counters: &[Name]) {
        if value.uses(|name| counters.contains(&name)) {
            value.operands().into_iter().for_each(|operand| self.require_apart_from(operand, counters));
        } else {
            let inputs = self.value(value).inputs;
            self.require(inputs);
        }
    }
}
