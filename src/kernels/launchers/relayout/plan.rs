//! Copies between views on the GPU: the plan, and the one-call forms.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::launch::enqueue;
use crate::cuda::{Buffer, BufferMut, Gpu, Result};
use crate::element::{Plain, Scalar};
use crate::kernels::specs::relayout::{BankReport, Element, Launch, Path, Request};
use crate::layout::{CopySide, Format, check_copy};

/// A copy of elements `S` in one layout to elements `D` in another, checked and planned. Made by
/// [`Gpu::plan_copy`] and [`Gpu::plan_copy_cast`].
///
/// ```no_run
/// use tilewright::{cuda::Gpu, layout::Strided};
///
/// let gpu = Gpu::new(0)?;
/// let stream = gpu.context().default_stream();
/// let nchw = Strided::row_major(&[8, 64, 56, 56])?.permute(&[0, 2, 3, 1])?;
/// let nhwc = Strided::row_major(nchw.lengths())?;
/// let plan = gpu.plan_copy::<f32>(nchw, nhwc)?;
/// println!("{:?}", plan.path());
///
/// let src = stream.alloc_zeros(nchw.size())?;
/// let mut dst = stream.alloc_zeros(nhwc.size())?;
/// plan.run(&stream, &src, &mut dst)?;
/// # Ok::<(), tilewright::cuda::Error>(())
/// ```
#[derive(Clone)]
pub struct CopyPlan<S, D = S> {
    gpu: Gpu,
    request: Request,
    /// For aligned buffers.
    launches: Arc<Vec<Launch>>,
    padding: D,
    source: PhantomData<fn(S)>,
}

impl Gpu {
    /// Plans a copy between two layouts of the same lengths. Each is a
    /// [`Strided`](crate::layout::Strided) or a [`Format`].
    ///
    /// # Errors
    /// If the lengths differ, or `dst` may overlap itself.
    pub fn plan_copy<T: Plain>(
        &self,
        src: impl Into<Format>,
        dst: impl Into<Format>,
    ) -> Result<CopyPlan<T>> {
        CopyPlan::new(self, src.into(), dst.into(), Element::Bytes(size_of::<T>()))
    }

    /// [`plan_copy`](Self::plan_copy), with each element converted as by [`Scalar::cast`].
    pub fn plan_copy_cast<S: Scalar, D: Scalar>(
        &self,
        src: impl Into<Format>,
        dst: impl Into<Format>,
    ) -> Result<CopyPlan<S, D>> {
        CopyPlan::new(self, src.into(), dst.into(), Element::cast::<S, D>())
    }

    /// Copies one view to another, each a buffer and its layout. It is
    /// [`plan_copy`](Self::plan_copy) and then [`CopyPlan::run`], and has their errors.
    ///
    /// ```no_run
    /// use tilewright::{cuda::Gpu, layout::Strided};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let stream = gpu.context().default_stream();
    /// let src = stream.clone_htod(&[1, 2, 3, 4, 5, 6])?;
    /// let mut dst = stream.alloc_zeros::<i32>(6)?;
    /// let (rows, columns) = (Strided::row_major(&[2, 3])?, Strided::column_major(&[2, 3])?);
    /// gpu.copy(&stream, (&src, rows), (&mut dst, columns))?;
    /// assert_eq!(stream.clone_dtoh(&dst)?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), tilewright::cuda::Error>(())
    /// ```
    pub fn copy<T: Plain>(
        &self,
        stream: &Arc<CudaStream>,
        (src, src_layout): (&impl Buffer<T>, impl Into<Format>),
        (dst, dst_layout): (&mut impl BufferMut<T>, impl Into<Format>),
    ) -> Result<()> {
        self.plan_copy(src_layout, dst_layout)?.run(stream, src, dst)
    }

    /// [`copy`](Self::copy), with each element converted as by [`Scalar::cast`].
    pub fn copy_cast<S: Scalar, D: Scalar>(
        &self,
        stream: &Arc<CudaStream>,
        (src, src_layout): (&impl Buffer<S>, impl Into<Format>),
        (dst, dst_layout): (&mut impl BufferMut<D>, impl Into<Format>),
    ) -> Result<()> {
        self.plan_copy_cast(src_layout, dst_layout)?.run(stream, src, dst)
    }

    fn copy_launches(&self, request: &Request) -> Result<Arc<Vec<Launch>>> {
        self.cached(request, || Ok(request.plan(self.properties())?))
    }
}

impl<S: Plain, D: Plain> CopyPlan<S, D> {
    fn new(gpu: &Gpu, src: Format, dst: Format, element: Element) -> Result<Self> {
        let request = Request { src, dst, element, addresses: [0; 2] };
        let (launches, padding) = (gpu.copy_launches(&request)?, D::from_repeated_byte(0));
        Ok(Self { gpu: gpu.clone(), request, launches, padding, source: PhantomData })
    }

    /// Writes `value`, in place of zero, where the source is padding. Elements of more than 16
    /// bytes do not compile.
    #[must_use]
    pub fn with_padding(self, value: D) -> Self {
        const { assert!(size_of::<D>() <= 16, "a padding value has at most 16 bytes") };
        Self { padding: value, ..self }
    }

    /// How most of the elements are copied between buffers that are aligned to 128 bytes, as whole
    /// allocations are. An empty copy has no path.
    pub fn path(&self) -> Option<Path> {
        self.launches.iter().max_by_key(|launch| launch.elements).map(|launch| launch.path)
    }

    /// How many kernels a run launches: one, unless a side is padded or the copy is empty.
    pub fn launches(&self) -> usize {
        self.launches.len()
    }

    /// The bank conflicts of every instruction of a run between buffers that are aligned to 128
    /// bytes. They are counted on the host, which takes milliseconds or more.
    ///
    /// ```no_run
    /// use tilewright::{cuda::Gpu, layout::Strided};
    ///
    /// let rows = Strided::row_major(&[4096, 4096])?;
    /// let report = Gpu::new(0)?.plan_copy::<u8>(rows.transpose()?, rows)?.bank_conflicts();
    /// println!("{report:?}");
    /// report.at_most(1)?;
    /// # Ok::<(), tilewright::cuda::Error>(())
    /// ```
    pub fn bank_conflicts(&self) -> BankReport {
        BankReport::of(&self.launches)
    }

    /// Copies from `src` to `dst`, in the order of `stream`. The buffers may start anywhere.
    ///
    /// # Errors
    /// If a layout reaches past its buffer, or the two may share memory. Nothing is written then.
    pub fn run(
        &self,
        stream: &Arc<CudaStream>,
        src: &impl Buffer<S>,
        dst: &mut impl BufferMut<D>,
    ) -> Result<()> {
        let (src_len, dst_len) = (src.len(), dst.len());
        let mut launcher = self.gpu.on(stream)?;
        let addresses = [launcher.read(src)?.address(), launcher.write(dst)?.address()];
        let side =
            |format, address, len, element_size| CopySide { format, address, len, element_size };
        check_copy(
            &side(&self.request.src, addresses[0], src_len, size_of::<S>()),
            &side(&self.request.dst, addresses[1], dst_len, size_of::<D>()),
        )?;
        let leads = addresses.map(|address| address % Launch::ALIGNMENT);
        let launches = match leads {
            [0, 0] => self.launches.clone(),
            addresses => self.gpu.copy_launches(&Request { addresses, ..self.request })?,
        };
        let distances = [addresses[0] - leads[0], addresses[1] - leads[1]];
        launches.iter().try_for_each(|launch| {
            // SAFETY: the launch is for these addresses, and the copy was checked against them.
            unsafe { enqueue(&mut launcher, &launch.bind(distances, self.padding.as_bytes())) }
        })
    }
}

impl<S: Plain, D: Plain> std::fmt::Debug for CopyPlan<S, D> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut plan = f.debug_struct("CopyPlan");
        plan.field("src", &self.request.src).field("dst", &self.request.dst);
        plan.field("path", &self.path()).field("launches", &self.launches()).finish()
    }
}
