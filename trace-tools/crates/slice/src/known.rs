//! The few values that are known on a way through a function, such as the status of a call that has failed.

use std::collections::BTreeMap;

use crate::ir::{Expr, Op, Program, Statement, VarId};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Known {
    pub vars: BTreeMap<VarId, i64>,
    /// A call that has just returned, and its result.
    pub call: Option<(*const Expr, i64)>,
}

impl Known {
    pub fn result_of(&self, call: &Expr) -> Option<i64> {
        self.call.filter(|&(known, _)| std::ptr::eq(known, call)).map(|(_, result)| result)
    }

    pub fn value(&self, expression: &Expr) -> Option<i64> {
        let operands = expression.operands();
        let values: Vec<_> = operands.iter().map(|operand| self.value(operand)).collect();
        let holds = match (&expression.op, expression.sign, &values[..]) {
            (Op::Constant(_), ..) => return expression.integer(),
            (Op::Var(var), ..) => return self.vars.get(var).copied(),
            (Op::Call(..), ..) => return self.result_of(expression),
            (Op::Required(_) | Op::Convert(_) | Op::Assign(_, None), "", &[.., last]) => return last,
            (Op::Choose(_), _, &[Some(test), then, otherwise]) => {
                return if test != 0 { then } else { otherwise };
            }
            (_, "!", &[Some(value)]) => value == 0,
            (_, "||", _) if values.iter().flatten().any(|&value| value != 0) => true,
            (_, "&&", _) if values.contains(&Some(0)) => false,
            (_, sign, &[Some(left), Some(right)]) => match sign {
                "==" => left == right,
                "!=" => left != right,
                "<" => left < right,
                "<=" => left <= right,
                ">" => left > right,
                ">=" => left >= right,
                _ => return None,
            },
            _ => return None,
        };
        Some(holds.into())
    }

    /// Whether a value, as an exit status, is known to tell of a failure. Only its lowest byte reaches the launcher.
    pub fn is_failing(&self, status: &Expr) -> bool {
        self.value(status).is_some_and(|status| status as u8 != 0)
    }

    /// Takes in the assignments of a statement.
    pub fn update(&mut self, program: &Program, statement: &Statement) {
        for expression in &statement.expressions {
            expression.walk(&mut |part| {
                let Op::Assign(pair, _) = &part.op else { return };
                let Op::Var(var) = pair[0].op else { return };
                let has_run = std::ptr::eq(part, expression) || self.result_of(&pair[1]).is_some();
                match self.value(part).filter(|_| has_run && program.vars[var.index()].is_private()) {
                    Some(value) => self.vars.insert(var, value),
                    None => self.vars.remove(&var),
                };
            });
        }
    }
}
