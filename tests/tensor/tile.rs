use const_default::ConstDefault;
use tilewright::layout::{StaticLayout, Swizzle};
use tilewright::tensor::{Tile, View, ViewMut, copy};
use tilewright::{Number, expect, layout, static_layout};

static_layout!(Padded = layout!((4, 8) : (9, 1)));
static_layout!(Columns = layout!((4, 8) : (1, 4)));
static_layout!(Nested = layout!(((2, 2), 8) : ((-1, 16), 2)));
static_layout!(Swizzled = layout!((4, 8) : (8, 1)).swizzled(expect(Swizzle::new(2, 1, 2))));

fn check<L: StaticLayout<Size = <Padded as StaticLayout>::Size>>() {
    let mut rows = Tile::<i32, Padded>::DEFAULT;
    rows.view_mut().fill_sequential(0);
    let mut tile = Tile::<i32, L>::splat(-1);
    tile.zip(&rows, |to, from| *to = *from);
    tile.for_each(|element| *element += 100);

    let origin = -L::SWIZZLED.bounds().0.min(0);
    for (index, offset) in L::SWIZZLED.offsets().enumerate() {
        let stored = tile.as_slice()[(origin + offset) as usize];
        assert_eq!(
            [stored, *tile.element(index), tile[[index % 4, index / 4]]],
            [index as i32 + 100; 3]
        );
    }
    assert_eq!(tile.as_slice().iter().filter(|element| **element != -1).count(), tile.size());

    let (view, mut packed) = (tile.swizzled_view(), [0; 32]);
    copy(&view, &mut ViewMut::row_major(&mut packed, view.lengths()).unwrap()).unwrap();
    assert!((0..32).all(|i| packed[i] == tile[(i / 8, i % 8)]));
    let mut back = Tile::<i32, L>::default();
    copy(&View::row_major(&packed, view.lengths()).unwrap(), &mut back.swizzled_view_mut())
        .unwrap();
    assert_eq!(back, tile);
}

#[test]
fn every_way_in_reaches_the_layouts_offsets() {
    check::<Padded>();
    check::<Columns>();
    check::<Nested>();
    check::<Swizzled>();
}

#[test]
fn a_tile_is_only_its_storage() {
    assert_eq!((size_of::<Tile<u16, Padded>>(), size_of::<Tile<u8, Swizzled>>()), (70, 32));
}

#[test]
#[should_panic = "outside the layout"]
fn a_coordinate_in_the_padding_panics() {
    let _ = Tile::<u8, Padded>::default()[(Number::<0>, 8)];
}
