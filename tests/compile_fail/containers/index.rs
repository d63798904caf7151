use tilewright::{Number, StaticallyIndexedArray, Tuple, picks, static_for};

fn main() {
    let mut a = StaticallyIndexedArray::new([1, 2, 3]);
    a.at::<3>();
    a[Number::<5>] = 0;
    a.pick(picks![2, 0]).at::<2>();
    (1, "two").at::<2>();
    static_for!(#[up_to(8)] I in 0..5 => { *a.at_mut::<I>() += 1 });
    StaticallyIndexedArray::new([0; 1500]).at::<5>();
}
