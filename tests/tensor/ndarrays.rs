use ndarray::{Array2, ArrayView3, ArrayViewD, ArrayViewMutD, s};
use proptest::prelude::*;
use tilewright::tensor::{View, ViewMut};

use crate::support::*;

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn views_convert_both_ways_in_place(layout in layout(true)) {
        let mut data = numbered(&layout);
        let view = View::new(&data, layout)?;
        let array = ArrayViewD::try_from(view)?;
        prop_assert_eq!(array.shape(), layout.lengths());
        prop_assert!(array.iter().map(std::ptr::from_ref).eq(view.iter().map(std::ptr::from_ref)));
        prop_assert_eq!(View::try_from(array)?.to_vec(), offsets(&layout));
        prop_assert_eq!(ArrayView3::try_from(view).is_ok(), layout.rank() == 3);

        match ArrayViewMutD::try_from(ViewMut::new(&mut data, layout)?) {
            Ok(array) => prop_assert_eq!(ViewMut::try_from(array)?.as_view().to_vec(), offsets(&layout)),
            Err(_) => prop_assert!(layout.may_overlap()),
        }
    }
}

#[test]
fn interleaved_arrays_become_two_views() {
    let mut matrix = Array2::from_shape_fn((2, 4), |(i, j)| 10 * i + j);
    let (even, odd) = matrix.multi_slice_mut((s![.., ..;2], s![..;-1, 1..;2]));
    let odd = ViewMut::try_from(odd).unwrap();
    tilewright::tensor::copy(&odd.as_view(), &mut ViewMut::try_from(even).unwrap()).unwrap();
    assert_eq!(matrix.as_slice().unwrap(), [11, 1, 13, 3, 1, 11, 3, 13]);
}
