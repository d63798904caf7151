//! Reads a line of the case file as a product, and as the plain matrices of its reference.

use std::collections::HashMap;

use tilewright::kernels::{Activation, Convolution, Precision, Product};
use tilewright::layout::Strided;

use crate::Result;
use crate::bench::numbers;

/// Every buffer is packed. Here its axes are in the reference's order.
pub struct Case {
    pub product: Product,
    /// Batch, rows, depth; or an image.
    pub a: Strided,
    /// Batch or group, columns, depth.
    pub b: Strided,
    /// Batch, rows, columns.
    pub d: Strided,
    /// Of batch, rows, columns and depth.
    pub sizes: [usize; 4],
    /// H, W, C, S, P, Q, stride and padding. A plain product is a convolution of single pixels.
    pub window: [usize; 8],
    pub extra: Extra,
    /// For a product that cuBLASLt also runs: whether A and B are stored transposed.
    pub transposed: Option<[bool; 2]>,
    pub is_tf32: bool,
}

pub enum Extra {
    None,
    BiasGelu,
    BiasResidual,
    SwiGlu,
    /// Each over blocks of rows or of columns, then blocks of depth.
    Scales(Box<[Strided; 2]>),
    Groups(Vec<u32>),
}

impl Case {
    pub fn parse(family: &str, words: &[&str], is_tf32: bool) -> Result<Self> {
        let case = match (family, words) {
            ("gemm" | "ragged" | "host", [shape, layout]) => {
                let [m, n, k] = sizes(shape)?;
                Self::matmul([1, m, n, k], layout)?
            }
            ("batched", [shape, layout]) => Self::matmul(sizes(shape)?, layout)?,
            ("scaled", [shape]) => Self::scaled(sizes(shape)?)?,
            ("grouped", [shape]) => Self::grouped(sizes(shape)?)?,
            ("fused", [shape, epilogue]) => Self::fused(sizes(shape)?, epilogue)?,
            ("einsum", [spec, extents]) => Self::einsum(spec, extents)?,
            ("conv", [image, filter, stride, padding]) => {
                Self::conv(sizes(image)?, sizes(filter)?, stride.parse()?, padding.parse()?)?
            }
            _ => return Err(format!("this is no `{family}` case: see benches/cases.txt").into()),
        };
        let precision = if is_tf32 { Precision::Fast } else { Precision::Full };
        Ok(Self { product: case.product.precision(precision), is_tf32, ..case })
    }

    fn new(product: Product, [a, b, d]: [Strided; 3], sizes: [usize; 4]) -> Self {
        let window = [1, 1, sizes[3], 1, 1, 1, 1, 0];
        Self {
            product,
            a,
            b,
            d,
            sizes,
            window,
            extra: Extra::None,
            transposed: None,
            is_tf32: false,
        }
    }

    fn matmul([batch, m, n, k]: [usize; 4], layout: &str) -> Result<Self> {
        let transposed = match layout.to_lowercase().as_bytes() {
            &[a @ (b'n' | b't'), b @ (b'n' | b't')] => [a == b't', b == b't'],
            _ => return Err(format!("`{layout}` is none of nn, nt, tn and tt").into()),
        };
        let stored = |rows, columns, is_transposed| match is_transposed {
            true => Strided::row_major(&[batch, columns, rows])?.transpose(),
            false => Strided::row_major(&[batch, rows, columns]),
        };
        let (a, b, d) =
            (stored(m, k, transposed[0])?, stored(k, n, transposed[1])?, stored(m, n, false)?);
        let case = Self::new(Product::matmul(a, b, d), [a, b.transpose()?, d], [batch, m, n, k]);
        Ok(Self { transposed: Some(transposed), ..case })
    }

    /// A[M,K] and B[N,K], for the caller to add to.
    fn linear([m, n, k]: [usize; 3]) -> Result<Self> {
        let [a, b, d] = [[m, k], [n, k], [m, n]].map(|lengths| Strided::row_major(&lengths));
        let (a, b, d) = (a?, b?, d?);
        Ok(Self::new(Product::matmul(a, b.transpose()?, d), [a, b, d], [1, m, n, k]))
    }

    fn scaled([m, n, k]: [usize; 3]) -> Result<Self> {
        let [column_blocks, depth_blocks] = [n, k].map(|len| len.div_ceil(128));
        let a = Strided::column_major(&[m, depth_blocks])?;
        let b = Strided::row_major(&[column_blocks, depth_blocks])?;
        let case = Self::linear([m, n, k])?;
        let product = case.product.block_scales(a, b.transpose()?);
        Ok(Self { product, extra: Extra::Scales(Box::new([a, b])), ..case })
    }

    fn grouped([groups, m, n, k]: [usize; 4]) -> Result<Self> {
        let end = |group: usize| m * group * group / (groups * groups);
        let counts = (0..groups).map(|group| (end(group + 1) - end(group)) as u32).collect();
        let (case, b) = (Self::linear([m, n, k])?, Strided::row_major(&[groups, n, k])?);
        let product = Product::grouped(case.a, b.transpose()?, case.d);
        Ok(Self { product, b, extra: Extra::Groups(counts), ..case })
    }

    fn fused(sizes: [usize; 3], epilogue: &str) -> Result<Self> {
        let case = Self::linear(sizes)?;
        let (product, extra) = match epilogue.to_lowercase().as_str() {
            "bias_gelu" => (case.product.bias().activation(Activation::Gelu), Extra::BiasGelu),
            "bias_residual" => (case.product.bias().addend(case.d), Extra::BiasResidual),
            "swiglu" => (case.product.swiglu(), Extra::SwiGlu),
            _ => return Err(format!("there is no epilogue `{epilogue}`").into()),
        };
        Ok(Self { product, extra, ..case })
    }

    fn einsum(spec: &str, extents: &str) -> Result<Self> {
        let mut extent = HashMap::new();
        for pair in extents.split(',') {
            let (label, len) = pair.split_once('=').ok_or("an extent is written `label=number`")?;
            extent.insert(label.parse::<char>()?, len.parse::<usize>()?);
        }
        let terms: Vec<Vec<char>> =
            spec.replace("->", ",").split(',').map(|term| term.chars().collect()).collect();
        let terms: [Vec<char>; 3] = terms.try_into().map_err(|_| "a spec is written `A,B->D`")?;
        let mut labels = terms.concat();
        labels.sort();
        labels.dedup();
        if let Some(label) = labels.iter().find(|label| !extent.contains_key(label)) {
            return Err(format!("`{label}` has no extent").into());
        }
        let of_kind = |members: [bool; 3]| -> Vec<char> {
            let is_member = |label: &char| terms.each_ref().map(|t| t.contains(label)) == members;
            labels.iter().copied().filter(is_member).collect()
        };
        let kinds =
            [[true; 3], [true, false, true], [false, true, true], [true, true, false]].map(of_kind);
        let tensor = |term: &[char], order: [usize; 3]| -> Result<[Strided; 2]> {
            let stored = Strided::row_major(&term.iter().map(|l| extent[l]).collect::<Vec<_>>())?;
            let labels = order.into_iter().flat_map(|kind| &kinds[kind]);
            let axes: Vec<_> = labels.filter_map(|l| term.iter().position(|t| t == l)).collect();
            Ok([stored, stored.permute(&axes)?])
        };
        let (a, b) = (tensor(&terms[0], [0, 1, 3])?, tensor(&terms[1], [0, 2, 3])?);
        let d = tensor(&terms[2], [0, 1, 2])?;
        let sizes = kinds.each_ref().map(|kind| kind.iter().map(|label| extent[label]).product());
        Ok(Self::new(Product::einsum(spec, a[0], b[0], d[0]), [a[1], b[1], d[1]], sizes))
    }

    fn conv(
        [n, h, w, c]: [usize; 4],
        [k, r, s]: [usize; 3],
        stride: usize,
        padding: usize,
    ) -> Result<Self> {
        let geometry = Convolution::new().stride(stride).padding(padding);
        let (a, b) = (Strided::row_major(&[n, h, w, c])?, Strided::row_major(&[k, r, s, c])?);
        let d = Strided::row_major(&geometry.output_lengths(a.lengths(), b.lengths())?)?;
        let (p, q) = (d.lengths()[1], d.lengths()[2]);
        let product = Product::convolution(geometry, a, b, d);
        let case = Self::new(product, [a, b, d], [1, n * p * q, k, r * s * c]);
        Ok(Self { window: [h, w, c, s, p, q, stride, padding], ..case })
    }
}

fn sizes<const N: usize>(text: &str) -> Result<[usize; N]> {
    let sizes =
        numbers(text, 'x')?.try_into().ok().filter(|sizes: &[usize; N]| !sizes.contains(&0));
    Ok(sizes.ok_or_else(|| format!("`{text}` must be {N} sizes above 0"))?)
}
