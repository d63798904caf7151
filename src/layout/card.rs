//! A GPU, as a planner sees it.

/// What planners need to know of a card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Properties {
    /// The compute capability, as 90 for 9.0.
    pub capability: u32,
    /// The number of multiprocessors.
    pub multiprocessors: u32,
    /// The most shared memory that one block can have, in bytes.
    pub shared_bytes: u32,
    /// The size of the L2 cache in bytes.
    pub l2_bytes: u32,
    /// The peak bandwidth of device memory, in gigabytes a second.
    pub memory_bandwidth: u32,
    /// The multiprocessors' peak clock in megahertz.
    pub megahertz: u32,
}

impl Properties {
    /// An H100 SXM with 80 GB, for planning without a GPU.
    pub const H100: Self = Self {
        capability: 90,
        multiprocessors: 132,
        shared_bytes: 232_448,
        l2_bytes: 50 << 20,
        memory_bandwidth: 3352,
        megahertz: 1980,
    };
}
