use tilewright::layout::descriptor::{Descriptor, pad, unmerge};
use tilewright::{expect, static_descriptor};

const ROW: Descriptor<1> = expect(Descriptor::packed(&[36]));
const TILES: Descriptor<2> = expect(ROW.transform(&[unmerge(&[4, 12]).on(&[0], &[0, 1])]));

static_descriptor!(Padded: Descriptor<1> = ROW.transform(&[pad(32, 1, 1).on(&[0], &[0])]));

fn main() {}
