//! `Display` and `FromStr`.

use proptest::prelude::*;
use tilewright::layout::{Layout, Swizzle, SwizzledLayout};
use tilewright::{ErrorKind, layout};

use crate::random::{self, config};

proptest! {
    #![proptest_config(config())]

    #[test]
    fn layouts_round_trip(a in random::layout(400, -20..40), bits in 0..3_i64, start in -1..2_i64) {
        prop_assert_eq!(a.to_string().parse::<Layout>()?.to_string(), a.to_string());
        let swizzled = SwizzledLayout::new(Swizzle::new(bits, 2, -3)?, start, &a)?;
        prop_assert_eq!(swizzled.to_string().parse::<SwizzledLayout>()?, swizzled);
    }
}

#[test]
fn the_longest_layout_round_trips() {
    let longest = Layout::flat(&[1; Layout::MAX_LEAVES], &[i64::MIN; Layout::MAX_LEAVES]).unwrap();
    assert_eq!(longest.to_string().parse::<Layout>().unwrap().strides(), longest.strides());
}

#[test]
fn cutes_own_printing_is_read() {
    assert_eq!(" ( _4, _8 ) : ( _-1, 4 )\r\n".parse(), Ok(layout!((4, 8) : (-1, 4))));
    let expected = layout!((8, 64) : (64, 1)).swizzled(Swizzle::new(3, 3, 3).unwrap());
    for text in [
        "Sw<3,3,3> o _0 o (_8,_64):(_64,_1)",
        "swizzle<3, 3, 3> o (8,64):(64,1)",
        "Sw<3,4,3> o smem_ptr[16b](unset) o (_8,_64):(_64,_1)",
    ] {
        assert_eq!(text.parse(), Ok(expected), "{text}");
    }
}

#[test]
fn a_syntax_error_gives_the_column() {
    for (text, message) in [
        ("(4,,8):(1,4)", "column 4: expected an integer, found `,`"),
        ("(4,8)", "column 6: expected `:`, found the end of the text"),
        ("(4 8):(1,4)", "column 4: expected `,` or `)`, found `8`"),
        ("4:1é", "column 4: expected the end of the text, found `é`"),
    ] {
        assert_eq!(text.parse::<Layout>().unwrap_err().message(), message);
    }
    assert_eq!("(".repeat(1 << 20).parse::<Layout>().unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!("9223372036854775808:1".parse::<Layout>().unwrap_err().kind(), ErrorKind::Overflow);
}
