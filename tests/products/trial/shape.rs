//! The index structure of a product, written down apart from the library's reading of it.

use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use tilewright::kernels::Convolution;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Batch,
    Row,
    Column,
    Depth,
}

#[derive(Clone, Debug)]
pub enum Form {
    Matmul,
    Scaled,
    /// B's first axis is the group.
    Grouped(Vec<u32>),
    Einsum(String),
    Convolution(Convolution),
}

/// The position along an axis is the sum of `step * index` over its terms, less `before`.
#[derive(Clone, Debug)]
pub struct Axis {
    pub len: usize,
    pub terms: Vec<(usize, usize)>,
    pub before: usize,
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub form: Form,
    /// The output's axes in order, then the summed indices.
    pub indices: Vec<(Role, usize)>,
    pub inputs: [Vec<Axis>; 2],
}

/// The kinds of [`Shape::random`].
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Matmul,
    Batched,
    Scaled,
    Grouped,
    Einsum,
    Convolution,
}

impl Axis {
    fn of(index: usize, len: usize) -> Self {
        Self { len, terms: vec![(index, 1)], before: 0 }
    }

    fn fixed(len: usize) -> Self {
        Self { len, terms: Vec::new(), before: 0 }
    }
}

impl Shape {
    pub fn matmul(batch: &[usize], [m, n, k]: [usize; 3]) -> Self {
        let mut indices: Vec<_> = batch.iter().map(|&len| (Role::Batch, len)).collect();
        indices.extend([(Role::Row, m), (Role::Column, n), (Role::Depth, k)]);
        let at = batch.len();
        let axes =
            |matrix: [usize; 2]| (0..at).chain(matrix).map(|i| Axis::of(i, indices[i].1)).collect();
        Self { form: Form::Matmul, inputs: [axes([at, at + 2]), axes([at + 2, at + 1])], indices }
    }

    pub fn scaled(sizes: [usize; 3]) -> Self {
        Self { form: Form::Scaled, ..Self::matmul(&[], sizes) }
    }

    pub fn grouped(counts: &[u32], sizes: [usize; 3]) -> Self {
        let mut shape = Self::matmul(&[], sizes);
        shape.inputs[1].insert(0, Axis::fixed(counts.len()));
        Self { form: Form::Grouped(counts.to_vec()), ..shape }
    }

    /// From an explicit spec of letters alone, and the extents of `a`, `b` and so on.
    pub fn einsum(spec: &str, extents: &[usize]) -> Self {
        let (inputs, output) = spec.split_once("->").unwrap();
        let (a, b) = inputs.split_once(',').unwrap();
        let mut labels: Vec<char> = Vec::new();
        for label in [output, a, b].concat().chars() {
            labels.extend((!labels.contains(&label)).then_some(label));
        }
        let extent = |label: char| extents[label as usize - 'a' as usize];
        let role = |label| match [a, b, output].map(|term| term.contains(label)) {
            [_, _, false] => Role::Depth,
            [true, false, _] => Role::Row,
            [false, true, _] => Role::Column,
            _ => Role::Batch,
        };
        let axis =
            |label| Axis::of(labels.iter().position(|&l| l == label).unwrap(), extent(label));
        Self {
            form: Form::Einsum(spec.to_owned()),
            indices: labels.iter().map(|&label| (role(label), extent(label))).collect(),
            inputs: [a, b].map(|term| term.chars().map(axis).collect()),
        }
    }

    pub fn convolution(geometry: Convolution, input: &[usize], filter: &[usize]) -> Self {
        let rank = input.len();
        let (channel, mut a, mut b) =
            (2 * rank - 2, vec![Axis::of(0, input[0])], vec![Axis::of(rank - 1, filter[0])]);
        let mut indices = vec![(Role::Row, input[0])];
        for at in 1..rank - 1 {
            let (i, tap) = (at + 3 - rank, rank - 1 + at);
            let (stride, dilation, (before, after)) =
                (geometry.stride[i], geometry.dilation[i], geometry.padding[i]);
            let fits = |pixel: &usize| {
                pixel * stride + (filter[at] - 1) * dilation < before + input[at] + after
            };
            indices.push((Role::Row, (0..).take_while(fits).count()));
            a.push(Axis { len: input[at], terms: vec![(at, stride), (tap, dilation)], before });
            b.push(Axis::of(tap, filter[at]));
        }
        indices.push((Role::Column, filter[0]));
        indices.extend(filter[1..].iter().map(|&len| (Role::Depth, len)));
        let inputs = [a, b].map(|axes| [axes, vec![Axis::of(channel, input[rank - 1])]].concat());
        Self { form: Form::Convolution(geometry), indices, inputs }
    }

    /// One with at most `work` multiplications, and a hundredth as many elements in a tensor.
    pub fn random(rng: &mut SmallRng, kind: Kind, work: usize) -> Self {
        loop {
            let shape = Self::draw(rng, kind);
            let sizes = [Role::Batch, Role::Row, Role::Column, Role::Depth].map(|r| shape.size(r));
            let largest = shape
                .lengths()
                .map(|lengths| lengths.iter().map(|&len| len.max(1)).product::<usize>());
            let needs: usize = sizes.iter().product();
            let fits = needs <= work && largest.iter().all(|&size| size <= 2000.max(work / 100));
            // Left alone, the bound would let through mostly the tiny ones.
            if fits && (needs >= work / 100 || rng.random_ratio(1, 10)) {
                return shape;
            }
        }
    }

    fn draw(rng: &mut SmallRng, kind: Kind) -> Self {
        let sizes = [(); 3].map(|()| extent(rng, 600));
        match kind {
            Kind::Matmul => Self::matmul(&[], sizes),
            Kind::Scaled => Self::scaled(sizes),
            // A few larger matrices with one short side, as in attention.
            Kind::Batched if rng.random_ratio(1, 3) => {
                let most = if rng.random() { 16 } else { 140 };
                let mut sides = [sizes[0], extent(rng, most)];
                sides.shuffle(rng);
                Self::matmul(&[extent(rng, 6)], [sides[0], sides[1], extent(rng, 300)])
            }
            Kind::Batched => {
                let batch: Vec<_> = (0..rng.random_range(1..4)).map(|_| extent(rng, 40)).collect();
                let mut shape = Self::matmul(&batch, [(); 3].map(|()| extent(rng, 150)));
                for axes in &mut shape.inputs {
                    for axis in &mut axes[..batch.len()] {
                        if rng.random_ratio(1, 4) {
                            *axis = Axis::fixed(1);
                        }
                    }
                    axes.drain(..usize::from(rng.random_ratio(1, 4)));
                }
                shape
            }
            Kind::Grouped => {
                let groups = rng.random_range(1..12);
                let count = |_| match rng.random_range(0..40) {
                    0 => u32::MAX - rng.random_range(0..3),
                    1..10 => 0,
                    _ => rng.random_range(0..=3 * sizes[0] as u32 / groups),
                };
                Self::grouped(&(0..groups).map(count).collect::<Vec<_>>(), sizes)
            }
            Kind::Einsum => Self::draw_einsum(rng),
            Kind::Convolution => Self::draw_convolution(rng),
        }
    }

    fn draw_einsum(rng: &mut SmallRng) -> Self {
        // How often a label stands in A, B and the output, and how likely that is.
        const USES: [([usize; 3], u32); 8] = [
            ([1, 1, 1], 6),
            ([1, 0, 1], 12),
            ([0, 1, 1], 12),
            ([1, 1, 0], 12),
            ([1, 0, 0], 1),
            ([0, 1, 0], 1),
            ([2, 0, 1], 1),
            ([1, 2, 0], 1),
        ];
        let extents: Vec<_> = (0..rng.random_range(1..8)).map(|_| extent(rng, 70)).collect();
        let mut terms = [const { Vec::new() }; 3];
        for label in ('a'..).take(extents.len()) {
            let (uses, _) = USES.choose_weighted(rng, |(_, weight)| *weight).unwrap();
            terms.iter_mut().zip(uses).for_each(|(term, &uses)| term.extend(vec![label; uses]));
        }
        let [a, b, d] = terms.map(|mut term| {
            term.shuffle(rng);
            String::from_iter(term)
        });
        Self::einsum(&format!("{a},{b}->{d}"), &extents)
    }

    fn draw_convolution(rng: &mut SmallRng) -> Self {
        let mut pick = |choices: &[usize]| [(); 2].map(|()| *choices.choose(rng).unwrap());
        let (stride, dilation, taps) =
            (pick(&[1, 1, 1, 2, 2, 3]), pick(&[1, 1, 1, 2, 3]), pick(&[1, 1, 2, 3, 3, 7]));
        let padding = [pick(&[0, 1, 1, 2, 5]), pick(&[0, 1, 1, 3])].map(<(usize, usize)>::from);
        let geometry = Convolution { stride, dilation, padding };
        let geometry = if rng.random_ratio(1, 4) { geometry.padding(0) } else { geometry };
        let channels = *[1, 3, 3, 4, 8, 20, 32, 64, 128].choose(rng).unwrap();
        let (mut input, mut filter) = (vec![extent(rng, 5)], vec![extent(rng, 150)]);
        for i in usize::from(rng.random_ratio(1, 4))..2 {
            let (window, (before, after)) = ((taps[i] - 1) * dilation[i] + 1, geometry.padding[i]);
            input.push(extent(rng, 30).max(window.saturating_sub(before + after)));
            filter.push(taps[i]);
        }
        input.push(channels);
        filter.push(channels);
        Self::convolution(geometry, &input, &filter)
    }

    pub fn size(&self, role: Role) -> usize {
        self.indices.iter().filter(|index| index.0 == role).map(|index| index.1).product()
    }

    /// Of A, B and the output.
    pub fn lengths(&self) -> [Vec<usize>; 3] {
        let [a, b] = self.inputs.each_ref().map(|axes| axes.iter().map(|axis| axis.len).collect());
        let output = self.indices.iter().filter(|index| index.0 != Role::Depth);
        [a, b, output.map(|index| index.1).collect()]
    }
}

/// Often at the edge of a tile, and now and then 0.
fn extent(rng: &mut SmallRng, most: usize) -> usize {
    let power = 1 << rng.random_range(0..=most.ilog2());
    match rng.random_range(0..100) {
        0 => 0,
        1..30 => power,
        30..45 => power + 1,
        45..55 => power.max(2) - 1,
        55..75 => rng.random_range(1..=most).next_multiple_of(8).min(most),
        _ => rng.random_range(1..=most),
    }
}
