//! Pictures, as text and as SVG.

use tilewright::layout;
use tilewright::layout::Swizzle;
use tilewright::layout::analysis::Access;
use tilewright::layout::atom::Fragment;
use tilewright::layout::descriptor::{Descriptor, pad, pass_through};
use tilewright::layout::picture::Picture;

fn grid(picture: &Picture) -> Vec<String> {
    picture.to_string().lines().skip(3).map(str::to_owned).collect()
}

#[test]
fn padding_is_visible() {
    let padded = Picture::offsets(&layout!((2, 3) : (5, 1)).unswizzled());
    assert_eq!(grid(&padded), ["0 | 0 1 2 . .", "1 | 5 6 7 . ."]);
    let stage = [pass_through(2).on(&[0], &[0]), pad(2, 1, 2).on(&[1], &[1])];
    let descriptor: Descriptor<2> =
        Descriptor::<2>::packed(&[2, 2]).unwrap().transform(&stage).unwrap();
    let picture = Picture::descriptor(&descriptor).unwrap();
    assert_eq!(grid(&picture), ["0 | . 0 1 . .", "1 | . 2 3 . ."]);
    assert_eq!(picture.svg().matches("url(#padding)").count(), 6);
}

#[test]
fn owners_show_shared_and_missed_elements() {
    let fragment = Fragment::new(&layout!((2, 2) : (1, 1)), 2, 2).unwrap();
    assert_eq!(grid(&Picture::owners(&fragment).unwrap()), ["0 |  T0V0  T1V1", "1 | T0V1+"]);
}

#[test]
fn only_the_words_in_conflict_are_marked() {
    let marks = |lanes: &str, vector| {
        let picture = Picture::banks(&Access::warp(&lanes.parse().unwrap(), 4, vector)).unwrap();
        grid(&picture).concat().matches('*').count()
    };
    assert_eq!([marks("32:1", 1), marks("32:0", 1), marks("32:2", 1)], [0, 0, 32]);
    // Lanes 0 to 15 and 16 to 31 share four banks. The four phases of 16-byte accesses do not meet.
    assert_eq!([marks("(16,2):(1,44)", 1), marks("32:4", 4)], [8, 0]);
}

#[test]
fn a_huge_layout_keeps_its_corners() {
    let huge = layout!((1_i64 << 30, 1_i64 << 30) : (1, 1_i64 << 30)).unswizzled();
    let picture = Picture::offsets(&huge);
    let text = picture.text(100, false);
    assert!(text.lines().all(|line| line.len() <= 100) && text.lines().count() == 67);
    assert!(text.ends_with(&format!(" {}", (1_i64 << 60) - 1)) && text.contains('~'));
    assert!(picture.svg().len() < 1 << 20);
}

#[test]
fn colour_is_optional_and_a_title_stays_text() {
    let picture =
        Picture::offsets(&layout!((8, 8) : (8, 1)).swizzled(Swizzle::new(3, 0, 3).unwrap()));
    assert!(picture.text(80, true).contains('\x1b') && !picture.to_string().contains('\x1b'));
    assert!(picture.svg().contains(">Sw&lt;3,0,3&gt; o 0 o (8,8):(8,1)</text>"));
}
