use const_default::ConstDefault;
use tilewright::element::{Float2, Float4};
use tilewright::generic_array::{GenericArray, arr};
use tilewright::typenum::U3;
use tilewright::*;

type Array<T, const N: usize> = StaticallyIndexedArray<T, N>;

#[test]
fn it_has_the_layout_of_a_plain_array() {
    fn same<T, const N: usize>() -> bool {
        std::alloc::Layout::new::<Array<T, N>>() == std::alloc::Layout::new::<[T; N]>()
    }
    assert!(same::<u8, 3>() && same::<u64, 0>() && same::<Float4, 5>());
    let empty = Array::<u64, 0>::default();
    assert_eq!((empty.size(), empty.is_static_buffer()), (0, true));
}

#[test]
fn it_works_in_constants() {
    const JOINED: Array<u32, 5> = {
        let mut a = Array::<u32, 3>::DEFAULT;
        *a.at_mut::<1>() = 7;
        let (head, tail) = a.concat(Array::new([8, 9])).split(Number::<2>);
        tail.concat(head)
    };
    assert_eq!((JOINED.data, *JOINED.at::<4>()), ([0, 8, 9, 0, 7], 7));
}

#[test]
fn lengths_past_the_table_have_their_own_accessors() {
    let mut a = Array::<usize, 1500>::default();
    *a.at_large_mut::<1499>() = 3;
    a.pick_large_mut(picks![5]).assign([4]);
    assert_eq!((*a.at_large::<5>(), a.pick_large(picks![1499]).gather().data), (4, [3]));
}

#[test]
fn elements_need_not_be_copy() {
    let mut words = Array::new(["a", "b"]).map(String::from);
    words[Number::<1>].push('c');
    words.iter_mut().for_each(|word| word.push('!'));
    let repeated = words.zip(Array::new([2, 1])).map(|(word, count)| word.repeat(count));
    assert_eq!(repeated.fold(String::new(), |all, word| all + &word), "a!a!bc!");
}

#[test]
fn it_converts_to_and_from_other_arrays() {
    let generic: GenericArray<i32, U3> = Array::from([1, 2, 3]).into();
    assert_eq!(<[i32; 3]>::from(Array::<i32, 3>::from(generic)), [1, 2, 3]);
}

#[test]
fn multi_index_arithmetic() {
    let mut index = MultiIndex::new([1, 2, 3]);
    index += arr![10, 20, 30];
    index -= index.pick(picks![0, 0, 0]).gather();
    assert_eq!(index, [0, 11, 22]);
    assert_eq!(-(2 * index - [1, 1, 1]) * [1, 2, 3] + index * 10, [1, 68, 91]);
    assert_eq!(Array::new([2, 3, 4]).reverse_exclusive_scan(1, |a, b| a * b), [12, 4, 1]);
}

#[test]
fn numbers_compute_in_types() {
    let _: Number<2> = (Number::<1000> + Number::<24>) / Number::<100> % Number::<4>;
    let _: Number<0> = Number::<3> * Number::<5> - Number::<15>;
    assert_eq!((Number::<7> - 2, 20 % Number::<7>, Number::<7>.value()), (5, 6, 7));
}

#[test]
fn tuples_mix_types() {
    let mut mixed = (1_u8, String::from("a"), Number::<4>);
    mixed.at_mut::<1>().push('b');
    assert_eq!((mixed.size(), mixed.at::<1>().as_str(), *mixed.at::<2>() * 2), (3, "ab", 8));
    assert_eq!((5, Number::<6>, 7).to_indices(), [5, 6, 7]);
}

#[test]
fn a_static_buffer_has_aligned_vectors() {
    let mut buffer = StaticBuffer::<f32, 8, 4>::default();
    assert_eq!((align_of_val(&buffer), size_of_val(&buffer), buffer.data), (16, 32, [0.0; 8]));
    buffer.assign([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    *buffer.vector_mut::<2, 2>() *= Float2::splat(10.0);
    assert_eq!(*buffer.vector::<0, 4>(), Float4::new([0.0, 1.0, 20.0, 30.0]));
    buffer.fill(2.0);
    assert_eq!(buffer[Number::<7>], 2.0);
    buffer.clear();
    assert_eq!(buffer, StaticBuffer::new());
}
