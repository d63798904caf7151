//! CuTe's procedures on plain lists of leaves. They say what must not be refused.

use tilewright::layout::Layout;

pub type Leaves = Vec<(i64, i64)>;

pub fn leaves(layout: &Layout) -> Leaves {
    layout.sizes().iter().copied().zip(layout.strides().iter().copied()).collect()
}

pub fn offsets(layout: &Layout) -> Vec<i64> {
    leaves(layout).iter().fold(vec![0], |offsets, &(size, stride)| {
        (0..size).flat_map(|i| offsets.iter().map(move |offset| offset + i * stride)).collect()
    })
}

pub fn coalesce(leaves: &[(i64, i64)]) -> Leaves {
    let mut merged: Leaves = Vec::new();
    for &(size, stride) in leaves.iter().filter(|leaf| leaf.0 > 1) {
        match merged.last_mut() {
            Some(last) if last.0.checked_mul(last.1) == Some(stride) => last.0 *= size,
            _ => merged.push((size, stride)),
        }
    }
    if merged.is_empty() { vec![(1, 0)] } else { merged }
}

fn digits(leaves: &[(i64, i64)], mut index: i64) -> Vec<i64> {
    let mut digits = Vec::new();
    for (size, _) in &leaves[..leaves.len() - 1] {
        digits.push(index % size);
        index /= size;
    }
    digits.push(index);
    digits
}

/// The layout as a function that keeps counting past its end.
pub fn extended(layout: &Layout) -> impl Fn(i64) -> i64 {
    let leaves = coalesce(&leaves(layout));
    move |index| digits(&leaves, index).iter().zip(&leaves).map(|(x, leaf)| x * leaf.1).sum()
}

pub fn composes(outer: &[(i64, i64)], inner: &[(i64, i64)]) -> bool {
    let outer = coalesce(outer);
    let bounded = &outer[..outer.len() - 1];
    let mut sums = vec![0; bounded.len()];
    for &(mut size, mut stride) in inner {
        while size > 1 {
            let digits = digits(&outer, stride);
            let wraps = bounded.iter().zip(&digits).filter(|(_, x)| **x != 0);
            let piece = wraps.map(|((n, _), x)| (n + x - 1) / x).fold(size, i64::min);
            if size % piece != 0 {
                return false;
            }
            sums.iter_mut().zip(&digits).for_each(|(sum, x)| *sum += (piece - 1) * x);
            (size, stride) = (size / piece, stride * piece);
        }
    }
    sums.iter().zip(bounded).all(|(sum, (n, _))| sum < n)
}

pub fn complement(layout: &Layout, cover: i64, padded: bool) -> Option<Leaves> {
    let mut sorted = leaves(layout);
    sorted.retain(|&(size, stride)| size > 1 && stride != 0);
    sorted.sort_by_key(|leaf| leaf.1);
    let (mut result, mut filled) = (Vec::new(), 1);
    for (size, stride) in sorted {
        if stride < filled || !padded && stride % filled != 0 {
            return None;
        }
        result.push((stride / filled, filled));
        filled = size * stride;
    }
    result.push(((cover + filled - 1) / filled, filled));
    Some(coalesce(&result))
}

pub fn from_leaves(leaves: &[(i64, i64)]) -> Layout {
    let (sizes, strides): (Vec<_>, Vec<_>) = leaves.iter().copied().unzip();
    Layout::flat(&sizes, &strides).unwrap()
}

pub fn sorted(mut offsets: Vec<i64>) -> Vec<i64> {
    offsets.sort_unstable();
    offsets
}

pub fn distinct(offsets: Vec<i64>) -> Vec<i64> {
    let mut offsets = sorted(offsets);
    offsets.dedup();
    offsets
}

pub fn is_injective(layout: &Layout) -> bool {
    distinct(offsets(layout)).len() as i64 == layout.size()
}
