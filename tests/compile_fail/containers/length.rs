use tilewright::element::Vector;
use tilewright::{Number, StaticBuffer, StaticallyIndexedArray, picks};

fn main() {
    let mut a = StaticallyIndexedArray::new([1, 2, 3]);
    a.pick_mut(picks![2, 0]).assign([7, 8, 9]);
    a += [1, 2];
    a.split(Number::<4>);
    let _ = Number::<2> - Number::<3>;
    let _ = Number::<2> / Number::<0>;
    StaticBuffer::<f32, 8, 4>::new().vector::<2, 4>();
    let _: Option<Vector<f32, 5>> = None;
}
