//! The host's operations that have no peer, each on a small and on a large input of odd lengths.

mod support;

use std::hint::black_box;

use support::race;
use tilewright::codegen::ToCuda;
use tilewright::element::{Scalar, bf16};
use tilewright::layout::analysis::{Access, Allowed, Pattern, covers_once, solve};
use tilewright::layout::atom::{MmaAtom, TiledMma};
use tilewright::layout::descriptor::{Descriptor, Distribution, Encoding, Slide, merge};
use tilewright::layout::picture::Picture;
use tilewright::layout::{Layout, Strided, Tiler};
use tilewright::tensor::{Described, Guarded, TileWindow, View, ViewMut, reference_gemm};
use tilewright::{Error, layout};

/// Times each expression, as a whole and for each of `count` elements. Any arguments choose by name.
macro_rules! time {
    ($input:expr, $count:expr; $($name:literal => $operation:expr,)*) => {$(
        let name = format!("{}, {}", $name, $input);
        let mut wanted = std::env::args().skip(1).filter(|word| !word.starts_with('-')).peekable();
        if wanted.peek().is_none() || wanted.any(|word| name.contains(&word)) {
            let [seconds] = race([&mut || _ = black_box(&$operation)]);
            println!("{name:<56} {:>14.0} {:>14.2}", seconds * 1e9, seconds * 1e9 / $count as f64);
        }
    )*};
}

fn views<T: Scalar>(layout: Strided) -> Result<(), Error> {
    let mut data = vec![T::zero(); layout.span().end];
    ViewMut::new(&mut data, layout)?.fill_uniform(1, 1.0, 2.0)?;
    let view = black_box(View::new(&data, layout)?);
    let packed = view.to_vec();
    let same = View::row_major(&packed, layout.lengths())?;
    let (mut output, zero) = (Guarded::<T>::output(data.len()), black_box(T::zero()));
    time! { format!("{} {layout}", T::KIND.name()), layout.size();
        "to_vec" => view.to_vec(),
        "iter" => view.iter().filter(|x| **x == zero).count(),
        "find" => view.find(|x| *x == zero),
        "sum" => view.sum::<f32>(),
        "norm" => view.norm(),
        "max_abs" => view.max_abs(),
        "deviation_from" => view.deviation_from(&same).unwrap(),
        "differences" => view.differences(&same, T::eq).unwrap().count(),
        "check_equal" => view.check_equal(&same).unwrap(),
        "check_close" => view.check_close(&same, 1e-3, 1e-3).unwrap(),
        "fill_gaussian" => output.view_mut(layout).unwrap().fill_gaussian(1, 0.0, 1.0).unwrap(),
        "fill_sequential" => output.view_mut(layout).unwrap().fill_sequential(zero),
        "check_outside" => output.check_outside(&layout).unwrap(),
    }
    Ok(())
}

fn products([batches, m, n, k]: [usize; 4]) -> Result<(), Error> {
    let (a, b) = (vec![bf16::ONE; batches * m * k], vec![bf16::ONE; n * k]);
    let (a, b) =
        (View::row_major(&a, &[batches, m, k])?, View::row_major(&b, &[n, k])?.transpose()?);
    let mut c = vec![0_f32; batches * m * n];
    let mut c = ViewMut::row_major(&mut c, &[batches, m, n])?;
    time! { format!("{batches} of {m}x{n}x{k}"), batches * m * n * k;
        "reference_gemm" => reference_gemm(1_f32, &a, &b, 0.0, &mut c).unwrap(),
    }
    Ok(())
}

fn windows(side: i64) -> Result<(), Error> {
    let distribution = Distribution::<2>::new(&Encoding {
        replicas: &[],
        factors: &[&[side / 8, 8], &[4, side / 4]],
        thread_majors: &[&[1, 2]],
        thread_minors: &[&[1, 0]],
        value_majors: &[1, 2],
        value_minors: &[0, 1],
    })?;
    let matrix = Descriptor::<2>::packed(&[side + 5, side - 3])?;
    let data = vec![1_f32; matrix.element_space_size() as usize];
    let mut window = TileWindow::new(Described::new(data, &matrix)?, &distribution, &[7, -1])?;
    let mut tile = window.load(0.0)?;
    time! { format!("{side}x{side}"), side * side;
        "TileWindow::load" => window.load(0.0).unwrap(),
        "TileWindow::store" => window.store(&tile).unwrap(),
        "sweep" => tile.sweep(|_, at, value| *value = at[0] as f32),
        "shuffle" => tile.shuffle(&distribution).unwrap(),
    }
    Ok(())
}

fn layouts(side: i64) -> Result<(), Error> {
    let tile = black_box(layout!((side, side) : (side, 1)));
    let (text, atom) = (tile.to_string(), MmaAtom::mma_sync(16, 8, 16, 2)?);
    let sums = TiledMma::new(&atom, &layout!((2, 2) : (1, 2)))?.c(side, side)?;
    let pattern = Pattern::new(*sums.partition(), 1);
    let access = Access::new(&tile.compose(sums.partition())?.unswizzled(), 4, 1);
    let images = Descriptor::<4>::packed(&[3, side, side + 1, 5])?;
    let patches = images.im2col(&[Slide::new(3, 1); 2])?;
    let flat: Descriptor<1> = images.transform(&[merge(images.shape()).on(&[0, 1, 2, 3], &[0])])?;
    time! { format!("{side}x{side}"), 1;
        "parse" => text.parse::<Layout>().unwrap(),
        "to_string" => tile.to_string(),
        "zipped_divide" => tile.zipped_divide(Tiler::Sizes(&[8, 4])).unwrap(),
        "blocked_product" => tile.blocked_product(&layout!((3, 5) : (1, 3))).unwrap(),
        "left_inverse" => tile.left_inverse().unwrap(),
        "local_partition" => tile.local_partition(&layout!((8, 4) : (4, 1)), 7).unwrap(),
        "to_cuda of a layout" => sums.partition().to_cuda("Sums").unwrap(),
        "covers_once" => covers_once(sums.partition(), &[side, side]).unwrap(),
        "bank_conflicts" => access.bank_conflicts().unwrap(),
        "solve" => solve(&tile, 4, &[pattern], Allowed::Anything).unwrap(),
        "im2col" => images.im2col(&[Slide::new(3, 1); 2]).unwrap(),
        "to_cuda of a descriptor" => patches.to_cuda("Patches").unwrap(),
        "to_layout" => flat.to_layout().unwrap(),
        "picture as text" => Picture::offsets(&tile.unswizzled()).to_string(),
        "picture as SVG" => Picture::owners(&sums).unwrap().svg(),
    }
    Ok(())
}

fn main() -> Result<(), Error> {
    println!("{:<56} {:>14} {:>14}", "", "ns", "each");
    for [images, rows, columns] in [[3, 5, 7], [11, 301, 403]] {
        let whole = Strided::row_major(&[images, rows, columns + 2])?.slice(2, 1..columns + 1)?;
        views::<f32>(whole)?;
        views::<bf16>(whole.permute(&[2, 0, 1])?)?;
    }
    [[1, 3, 5, 7], [3001, 3, 5, 7], [41, 1, 333, 777], [1, 301, 403, 505]]
        .into_iter()
        .try_for_each(products)?;
    [8, 200].into_iter().try_for_each(windows)?;
    [32, 224].into_iter().try_for_each(layouts)
}
