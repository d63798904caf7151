//! Tidies a finished recording. Only now is it known which values are ever used again.

use super::program::{Action, Op, Program, Role, Statement};

impl Program {
    pub fn simplify(&mut self) {
        let mut live = vec![false; self.nodes.len()];
        self.results.iter().for_each(|&id| live[id] = true);
        // A loop can carry a variable back to an earlier statement, so one pass may not do.
        let mut before = Vec::new();
        while before != live {
            before.clone_from(&live);
            mark(&self.body, &mut live);
        }
        sweep(&mut self.body, &live);

        let uses = self.uses();
        let mut body = std::mem::take(&mut self.body);
        self.adopt_temporaries(&mut body, &uses);
        self.body = body;
    }

    /// Where a variable starts as a copy of a temporary that nothing else reads, the statement
    /// that made the temporary declares the variable instead.
    fn adopt_temporaries(&self, block: &mut Vec<Statement>, uses: &[usize]) {
        let mut makers = std::collections::HashMap::new();
        for mut statement in std::mem::take(block) {
            if let Some(body) = statement.body_mut() {
                self.adopt_temporaries(body, uses);
            }
            if let Action::Compute(Op::Copy) = statement.action
                && let Some(&at) = makers.get(&statement.inputs[0])
            {
                let maker: &mut Statement = &mut block[at];
                maker.outputs = statement.outputs;
                continue;
            }
            if let (Action::Compute(_) | Action::Load(_), &[id]) =
                (&statement.action, statement.outputs.as_slice())
                && self.nodes[id].role == Role::Temporary
                && uses[id] == 1
            {
                makers.insert(id, block.len());
            }
            block.push(statement);
        }
    }
}

fn has_effect(statement: &Statement, live: &[bool]) -> bool {
    matches!(statement.action, Action::Store(_) | Action::Barrier)
        || statement.outputs.iter().any(|&id| live[id])
}

/// Marks what the statements with an effect read. Returns whether there are any.
fn mark(block: &[Statement], live: &mut [bool]) -> bool {
    let mut any = false;
    for statement in block.iter().rev() {
        if statement.body().is_some_and(|body| mark(body, live)) || has_effect(statement, live) {
            statement.inputs.iter().for_each(|&id| live[id] = true);
            any = true;
        }
    }
    any
}

fn sweep(block: &mut Vec<Statement>, live: &[bool]) {
    block.retain_mut(|statement| match statement.body_mut() {
        Some(body) => {
            sweep(body, live);
            !body.is_empty()
        }
        None => has_effect(statement, live),
    });
}
