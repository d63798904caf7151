use tilewright::launch_descriptor;
use tilewright::layout::{descriptor::Descriptor, index::Extent};

launch_descriptor!(Square = Descriptor::<2>::packed(&[Extent::at_launch(1 << 32); 2]));

fn main() {}
