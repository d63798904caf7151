use tilewright::{StaticallyIndexedArray, picks, sequence};

fn main() {
    let a = StaticallyIndexedArray::new([1, 2, 3]);
    a.pick(picks![0, 7]);
    a.pick(picks![2, 0]).pick(picks![2]);
    a.pick(picks![..sequence![1, 4]]);
    a.reorder_new_to_old(picks![2, 0, 2]);
}
