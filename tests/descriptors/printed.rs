//! Printed descriptors, compiled for the host, agree with the model.

use proptest::prelude::*;
use tilewright::codegen::ToCuda;
use tilewright::codegen::index::{Bound, bind};
use tilewright::layout::descriptor::{Adaptor, Descriptor, merge};
use tilewright::layout::index::{Extent, Width};
use tilewright::{Error, ErrorKind, extents, launch_descriptor, tri};

use crate::distributions::spread;
use crate::host_cpp::{HostProgram, arguments, check_random, commas, for_points};
use crate::model::{Chain, launch_bits, some_coordinates, valid_chain};

/// Declares `D` from `example`, and `d` as `descriptor`, in C++.
pub fn declare(example: &Descriptor, descriptor: &Descriptor) -> Result<String, Error> {
    let cuda = example.to_cuda("D")?;
    let mut words = Vec::new();
    bind(example, descriptor, |word| words.push(format!("D::Index({word}ull)")))?;
    let words = if cuda.contains("tw::Bound") {
        format!("{{{{{}}}}}", commas(words))
    } else {
        String::new()
    };
    Ok(format!("{cuda}const D d{{{words}}};\n"))
}

fn add_case(program: &mut HostProgram, chain: &Chain, descriptor: &Descriptor, declarations: &str) {
    let (shape, points) = (descriptor.shape(), some_coordinates(descriptor.shape(), 24));
    let (last, c) = (shape.len() - 1, arguments(0, shape.len()));
    let body = format!(
        "put(d.length({last})); put(d.vector_width({last})); put(d.element_space_size());
         put(d.contains({}));{}",
        commas(shape),
        for_points(&points, &format!("put(d.contains({c}) ? (long long)d.offset({c}) : -1);"))
    );
    let facts = [shape[last], descriptor.vector_width(last), chain.element_space_size(), 0];
    let offsets = points.iter().map(|u| chain.offset(u).unwrap_or(-1));
    program.case(&format!("// {chain:?}\n{declarations}"), &body, facts.into_iter().chain(offsets));
}

#[test]
fn printed_descriptors_give_the_offsets() {
    check_random(
        crate::cases(600),
        (valid_chain(i64::MAX), launch_bits()),
        |program, (chain, at_launch)| {
            let descriptor = chain.build(at_launch).unwrap();
            add_case(program, &chain, &descriptor, &declare(&descriptor, &descriptor).unwrap());
        },
    );
}

#[test]
fn code_printed_from_one_example_serves_other_extents() {
    check_random(crate::cases(600), any::<[u64; 3]>(), |program, [form, first, second]| {
        let (sample, chain) = (Chain::random(form, first), Chain::random(form, second));
        if let (Ok(example), Ok(descriptor)) = (sample.build(u64::MAX), chain.build(u64::MAX))
            && sample.has_form_of(&chain)
        {
            let declarations = declare(&example, &descriptor).unwrap_or_else(|error| {
                assert_eq!(
                    (error.kind(), descriptor.width()),
                    (ErrorKind::Overflow, Width::Wide),
                    "{chain:?}"
                );
                declare(&example.wide(), &descriptor).unwrap()
            });
            add_case(program, &chain, &descriptor, &declarations);
        }
    });
}

#[test]
fn printed_distributions_and_adaptors_give_the_coordinates() {
    check_random(crate::cases(60), spread(1..=3), |program, spread| {
        let distribution = spread.build().unwrap();
        let points = some_coordinates(&[distribution.threads(), distribution.values()], 24);
        let declarations =
            distribution.to_cuda("S").unwrap() + &distribution.adaptor().to_cuda("A").unwrap();
        let body = "for (int k = 0; k < S::rank; ++k) {
            put(S::coordinate(k, c[0], c[1])); put(A::bottom(k, c[0], c[1])); }";
        let coordinates =
            points.iter().flat_map(|c| distribution.at(c[0], c[1]).unwrap().as_slice().to_vec());
        program.case(
            &declarations,
            &for_points(&points, body),
            coordinates.flat_map(|index| [index; 2]),
        );
    });
}

const fn by_columns(rows: i64, columns: Extent) -> Result<Descriptor<1>, Error> {
    let rows = Extent::at_launch(rows);
    let matrix: Descriptor<2> = tri!(Descriptor::packed(&extents![rows, columns]));
    matrix.transform(&[merge(&extents![columns, rows]).on(&[1, 0], &[0])])
}

launch_descriptor!(Narrow = by_columns(1, Extent::fixed(8)));
launch_descriptor!(Wide = tilewright::expect(by_columns(1, Extent::fixed(8))).wide());

#[test]
fn binding_checks_the_fixed_numbers_and_the_width() {
    let eight = |rows| by_columns(rows, Extent::fixed(8)).unwrap();
    assert!(Bound::<Narrow>::new(&eight((1 << 29) - 1)).is_ok());
    assert_eq!(Bound::<Narrow>::new(&eight(1 << 29)).unwrap_err().kind(), ErrorKind::Overflow);
    assert!(Bound::<Wide>::new(&eight(1 << 40)).is_ok());
    for columns in [Extent::fixed(9), Extent::at_launch(8)] {
        let error = Bound::<Narrow>::new(&by_columns(5, columns).unwrap()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Incompatible);
    }
    assert_eq!(2 * size_of::<Bound<Narrow>>(), size_of::<Bound<Wide>>());
    let grid = Adaptor::<1, 2>::cluster(&extents![4, Extent::at_launch(8)], &[0, 1]).unwrap();
    assert!(grid.to_cuda("Grid").is_err());
}
