//! Lowers a checked product to the one form that the planners take.

use std::array;

use super::Checked;
use super::indices::Role;
use crate::element::ScalarKind;
use crate::ensure;
use crate::error::Error;
use crate::kernels::specs::gemm::{Addresses, BlockScales, Flavor, Groups, Mode, Problem};
use crate::layout::{LoopOrder, LoopPlan, Strided};

/// The most that a list of modes can count.
const LIMIT: usize = i32::MAX as usize;

/// A [`Problem`], and where its tensors start.
#[derive(Clone, Debug)]
pub struct Lowered {
    /// Its alignment is that of buffers whose own start is aligned.
    pub problem: Problem,
    /// In elements from the start of each buffer: where the problem's A, B, addend and output
    /// have their coordinate zero. Reversed axes are walked forwards, which moves these.
    pub origins: [usize; 4],
}

impl Checked {
    /// Its problem, or `None` if there is nothing to write.
    ///
    /// # Errors
    /// If the batches, rows, columns, depth or groups number 2³¹ or more.
    pub fn lower(&self) -> Result<Option<Lowered>, Error> {
        let product = &self.product;
        let mut groups = self.indices.groups;
        let group_count = groups.map_or(1, |groups| groups.count);
        if product.d.is_empty() || group_count == 0 {
            return Ok(None);
        }
        let addend = self.addend.as_ref().unwrap_or(&Strided::SCALAR);
        let mut origins = [&product.a, &product.b, addend, &product.d].map(Strided::offset);
        let mut lists = [Role::Batch, Role::Row, Role::Column, Role::Depth].map(|r| self.modes(r));
        let mut padded = self.indices.padded.clone();
        let mut block_scales = product.block_scales.as_deref().map(|[a, b]| BlockScales {
            a: [a.strides()[0], a.strides()[1]],
            b: [b.strides()[1], b.strides()[0]],
        });
        if product.a.is_empty() || product.b.is_empty() {
            // Every sum is zero, and the strides of an empty layout may lead anywhere.
            lists[3] = vec![Mode::default()];
            for mode in lists.iter_mut().flatten() {
                (mode.a, mode.b, mode.slides) = (0, 0, None);
            }
            groups = groups.map(|groups| Groups { b: 0, ..groups });
            (origins[0], origins[1], padded, block_scales) = (0, 0, Vec::new(), None);
        }
        let names = ["batches", "rows", "columns", "terms in each sum", "groups"];
        for (name, size) in names.iter().zip(lists.iter().map(|m| size(m)).chain([group_count])) {
            ensure!(size <= LIMIT, Limit, "the product has ", size, " ", *name, ", past ", LIMIT);
        }
        if groups.is_none() && block_scales.is_none() {
            lists.iter_mut().for_each(|modes| modes.retain(|mode| mode.len != 1));
            if padded.is_empty() {
                self.simplify(&mut lists, &mut origins)?;
            }
        }
        let [batch, rows, columns, depth] = lists;
        let problem = Problem {
            flavor: self.flavor,
            batch,
            rows,
            columns,
            depth,
            padded,
            groups,
            block_scales,
            reads: self.reads,
            alignment: self.offsets(origins).alignment(),
        };
        Ok(Some(Lowered { problem, origins }))
    }

    /// The addresses that buffers at address 0 would give.
    pub(crate) fn offsets(&self, origins: [usize; 4]) -> Addresses {
        let Flavor { inputs: [a, b], output, .. } = self.flavor;
        let sizes = [a, b, output, output].map(ScalarKind::bytes);
        let [a, b, c, d] = array::from_fn(|i| origins[i].wrapping_mul(sizes[i]) as u64);
        let scales = |i: usize| {
            let origin = self.product.block_scales.as_ref().map_or(0, |scales| scales[i].offset());
            origin.wrapping_mul(size_of::<f32>()) as u64
        };
        Addresses { a, b, second: b, c, d, group_rows: 0, a_scales: scales(0), b_scales: scales(1) }
    }

    fn modes(&self, role: Role) -> Vec<Mode> {
        // The summed indices come after the output's axes.
        let stride = |layout: &Strided, axis| layout.strides().get(axis).copied().unwrap_or(0);
        (self.indices.of(role))
            .map(|(axis, index)| Mode {
                len: index.len,
                a: index.a,
                b: index.b,
                c: self.addend.as_ref().map_or(0, |addend| stride(addend, axis)),
                d: stride(&self.product.d, axis),
                slides: index.slides,
            })
            .collect()
    }

    /// Makes the lists as short as the epilogue allows: it must see the same flat indices.
    fn simplify(&self, lists: &mut [Vec<Mode>; 4], origins: &mut [usize; 4]) -> Result<(), Error> {
        let (reads, [batch, rows, columns, depth]) = (self.reads, lists);
        if !reads.batch {
            // One tall product fills its tiles better than many short ones.
            batch.retain(|&mode| {
                let list = match mode {
                    Mode { b: 0, .. } if !reads.row => &mut *rows,
                    Mode { a: 0, .. } if !reads.column => &mut *columns,
                    _ => return true,
                };
                let stays = size(list).saturating_mul(mode.len) > LIMIT;
                list.extend((!stays).then_some(mode));
                stays
            });
        }
        for (modes, is_read) in [(batch, reads.batch), (rows, reads.row), (columns, reads.column)] {
            merge(modes, if is_read { LoopOrder::Logical } else { LoopOrder::Memory }, origins)?;
        }
        if size(depth) > 0 { merge(depth, LoopOrder::Memory, origins) } else { Ok(()) }
    }
}

fn size(modes: &[Mode]) -> usize {
    modes.iter().fold(1, |size, mode| size.saturating_mul(mode.len))
}

/// Orders and merges modes of two or more values each, led by the output or, in a sum, by A.
fn merge(modes: &mut Vec<Mode>, order: LoopOrder, origins: &mut [usize; 4]) -> Result<(), Error> {
    let Some(first) = modes.first() else { return Ok(()) };
    let tensors = if first.d != 0 { [3, 0, 1, 2] } else { [0, 1, 2, 3] };
    let lengths: Vec<usize> = modes.iter().map(|mode| mode.len).collect();
    let mut layouts = [Strided::SCALAR; 4];
    for (layout, tensor) in layouts.iter_mut().zip(tensors) {
        let strides: Vec<isize> = modes.iter().map(|m| [m.a, m.b, m.c, m.d][tensor]).collect();
        *layout = Strided::new(&lengths, &strides, origins[tensor])?;
    }
    let plan = LoopPlan::new(layouts.each_ref(), order)?;
    modes.clear();
    for level in plan.loops() {
        let mut strides = [0; 4];
        for (i, tensor) in tensors.into_iter().enumerate() {
            (strides[tensor], origins[tensor]) = (level.strides[i], plan.offsets()[i]);
        }
        let [a, b, c, d] = strides;
        modes.push(Mode { len: level.length, a, b, c, d, slides: None });
    }
    Ok(())
}
