//! Decides which functions are analysed once per call. That keeps apart what two calls of one helper
//! allocate, fill and send, but the copies multiply, so it is done only for as many as fit a budget.

use crate::ir::{Op, Program};

/// Expressions in all instances together.
const BUDGET: u64 = 600_000;

pub fn functions_to_copy(program: &Program) -> Vec<bool> {
    let count = program.functions.len();
    let mut callees = vec![Vec::new(); count];
    let mut own_size = vec![0; count];
    let mut callers = vec![0; count];
    for (index, function) in program.functions.iter().enumerate() {
        own_size[index] += function.statements.len() as u64;
        for expression in function.statements.iter().flat_map(|statement| &statement.expressions) {
            expression.walk(&mut |part| {
                own_size[index] += 1;
                if let Op::Call(callee, ..) = &part.op
                    && let Op::Function(symbol) = callee.op
                {
                    callees[index]
                        .extend(program.symbols[symbol.index()].definitions.iter().map(|f| f.index()));
                }
            });
        }
        for &callee in &callees[index] {
            callers[callee] += 1;
        }
    }
    let mut search =
        Search { callees: &callees, state: vec![None; count], recursive: vec![false; count], order: vec![] };
    for function in 0..count {
        search.visit(function);
    }

    let mut copied = vec![false; count];
    for largest in [BUDGET, 20_000, 4_000, 1_000, 300, 100, 0] {
        let mut size = own_size.clone();
        for &function in &search.order {
            let copies: u64 =
                callees[function].iter().filter(|&&callee| copied[callee]).map(|&callee| size[callee]).sum();
            size[function] += copies;
            copied[function] =
                !search.recursive[function] && (callers[function] <= 1 || size[function] <= largest);
        }
        let standing = (0..count).filter(|&function| !copied[function] || callers[function] == 0);
        if standing.map(|function| size[function]).sum::<u64>() <= BUDGET {
            break;
        }
    }
    copied
}

/// Orders functions after their callees, and marks one in every cycle of calls.
struct Search<'a> {
    callees: &'a [Vec<usize>],
    /// Whether a function that has been reached is finished.
    state: Vec<Option<bool>>,
    recursive: Vec<bool>,
    order: Vec<usize>,
}

impl Search<'_> {
    fn visit(&mut self, function: usize) {
        if let Some(finished) = self.state[function] {
            self.recursive[function] |= !finished;
            return;
        }
        self.state[function] = Some(false);
        for &callee in &self.callees[function] {
            self.visit(callee);
        }
        self.state[function] = Some(true);
        self.order.push(function);
    }
}
