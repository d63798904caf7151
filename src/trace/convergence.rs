//! Proves that threads reach barriers and tensor-core multiplies together. The interpreter sees
//! only the runs that it is given, and on the device a miss can hang.

use super::program::{Action, Program, Role, Site, Statement};
use super::recorder::{at, mistake, place};
use crate::error::Error;

/// The group of threads within which a value is known to be the same.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Uniform {
    Block,
    Warp,
    Thread,
}

pub fn check(program: &Program) -> Result<(), Error> {
    let start = |role| match role {
        Role::Thread => Uniform::Thread,
        Role::Warp => Uniform::Warp,
        _ => Uniform::Block,
    };
    let mut nodes: Vec<_> = program.nodes.iter().map(|node| start(node.role)).collect();
    // A loop can carry a variable back to an earlier condition, so one pass may not do.
    let mut before = Vec::new();
    while before != nodes {
        before.clone_from(&nodes);
        spread(program, &program.body, &mut nodes, None)?;
    }
    Ok(())
}

/// `control` is the least uniform branch or loop around the block.
fn spread(
    program: &Program,
    block: &[Statement],
    nodes: &mut [Uniform],
    control: Option<(Uniform, Site)>,
) -> Result<(), Error> {
    let around = control.map_or(Uniform::Block, |(uniform, _)| uniform);
    for statement @ Statement { action, inputs, outputs, site } in block {
        let from_inputs = inputs.iter().map(|&id| nodes[id]).max().unwrap_or(Uniform::Block);
        let (uniform, needs) = match action {
            Action::Barrier => (from_inputs, Some((Uniform::Block, "barrier", "block"))),
            Action::Multiply(_) => (Uniform::Thread, Some((Uniform::Warp, "multiply", "warp"))),
            // In a race, two threads can read different values at one index.
            Action::Load(memory) if program.memories[*memory].space.is_mutable() => {
                (Uniform::Thread, None)
            }
            Action::Assign => (from_inputs.max(around), None),
            _ => (from_inputs, None),
        };
        if let (Some((needed, what, group)), Some((_, branch))) = (needs, control)
            && around > needed
        {
            let error = mistake!(
                Hardware,
                "this {what} may diverge: the branch or loop at {} can differ between the threads \
                 of a {group}",
                place(branch)
            );
            return Err(at(site, error));
        }
        outputs.iter().for_each(|&id| nodes[id] = nodes[id].max(uniform));
        if let Some(body) = statement.body() {
            spread(
                program,
                body,
                nodes,
                if uniform > around { Some((uniform, site)) } else { control },
            )?;
        }
    }
    Ok(())
}
