//! Ranks every way to compute a problem: each kernel, on the tensors as they lie or on packed
//! copies of some, whole or with its depth split.

use std::collections::BTreeMap;
use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use super::correction::{self, Features, Multiplier};
use super::hopper::HopperPlan;
use super::kernels::GemmKernels;
use super::portable::{FinishPlan, PortablePlan};
use super::schedule::{Finish, Multiply, Schedule};
use crate::cuda::{Compiled, Gpu, Result};
use crate::element::ScalarKind;
use crate::error;
use crate::kernels::specs::gemm::hopper::{
    self, Choice, Config, Form, HopperParams, Mapping, Output, PHASES, Planes, ResidentClusters,
    Store,
};
use crate::kernels::specs::gemm::portable::into_partials;
use crate::kernels::specs::gemm::{HookOperands, Problem, Repack, Tensor};
use crate::layout::Properties;
use crate::layout::atom::Major;

/// Copies that take more than this share of the best time so far are not worth trying.
const MOST_COPYING: f64 = 0.85;

/// The kernels that a planner may choose from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Paths {
    /// All that the GPU can run.
    #[default]
    All,
    /// Only those that run on sm_80 and later.
    Portable,
}

/// A ranked way, whose tensor maps are made only if it is wanted.
struct Draft {
    repacks: Rc<[Repack]>,
    /// What the multiplying kernel takes.
    problem: Rc<Problem>,
    multiply: DraftMultiply,
    seconds: f64,
}

impl Draft {
    /// Whether no copy could make it faster.
    fn is_plain_wgmma(&self) -> bool {
        matches!(&self.multiply, DraftMultiply::Hopper { choice, planes: None, finish: None }
            if matches!(choice.config.tiling.store, Store::Staged { .. })
                && choice.config.tiling.form != Form::Phased)
    }
}

enum DraftMultiply {
    Hopper { choice: Choice, planes: Option<Rc<Planes>>, finish: Option<Arc<FinishPlan>> },
    Portable(PortablePlan),
}

pub(super) struct Search<'a> {
    gpu: &'a Gpu,
    kernels: &'static GemmKernels,
    /// The Hopper kernels that may be used.
    configs: Vec<Config>,
    resident: ResidentClusters,
    /// Whether the learned correction was fitted to such kernels and problems.
    corrects: bool,
    drafts: Vec<Draft>,
    obstacle: Option<String>,
}

/// Each Hopper kernel has a multiprocessor to itself, so any one tells for all.
fn resident_clusters(gpu: &Gpu, kernel: &Compiled<HopperParams>) -> Result<ResidentClusters> {
    #[derive(Clone, PartialEq, Eq, Hash)]
    struct Key;
    let counts = gpu.cached(&Key, || {
        let all = gpu.properties().multiprocessors;
        let count = |blocks| gpu.resident_clusters(kernel, blocks).map(|n| n.min(all / blocks));
        Ok([all, count(2)?, count(4)?, count(8)?])
    });
    Ok(*counts?)
}

impl<'a> Search<'a> {
    /// The `count` fastest schedules by the cost model, or as many as there are, but at least one.
    pub fn run(
        gpu: &'a Gpu,
        kernels: &'static GemmKernels,
        problem: &Problem,
        paths: Paths,
        count: usize,
    ) -> Result<Vec<Schedule>> {
        let usable = kernels.hopper.members().iter().filter(|(config, kernel)| {
            config.serves(&problem.flavor) && paths == Paths::All && gpu.can_run(kernel)
        });
        let configs: Vec<_> = usable.clone().map(|(config, _)| *config).collect();
        let largest = usable.max_by_key(|(_, kernel)| kernel.shape().shared_bytes);
        let resident = largest.map_or(Ok([0; 4]), |(_, kernel)| resident_clusters(gpu, kernel))?;
        let corrects = gpu.properties().capability == Properties::H100.capability
            && paths == Paths::All
            && problem.sizes()[3] > 0
            && problem.groups.is_none();
        let mut search =
            Self { gpu, kernels, configs, resident, corrects, drafts: Vec::new(), obstacle: None };
        search.add(problem.clone(), Vec::new());
        let lies_well = problem.is_matrix()
            && problem.has_even_rows()
            && search.drafts.iter().any(Draft::is_plain_wgmma);
        for tensors in problem.repack_options().filter(|_| !lies_well) {
            // A phased operand needs the other one MN-major, and the portable f32 loop prefers both so.
            let has_operand = matches!(tensors[0], Tensor::A | Tensor::B);
            let may_turn =
                has_operand && (tensors.len() == 1 || problem.flavor.inputs[0] == ScalarKind::F32);
            for &major in &[Major::K, Major::Mn][..1 + usize::from(may_turn)] {
                // A tensor with too many modes for a copy is left to the portable kernel.
                let Ok((packed, repacks)) = problem.repacked(&tensors, major) else { continue };
                if packed.alignment == problem.alignment
                    && repacks.iter().any(Repack::keeps_strides)
                {
                    continue;
                }
                let best =
                    search.drafts.iter().map(|draft| draft.seconds).fold(f64::INFINITY, f64::min);
                if count > 1 || search.copying(&repacks) < MOST_COPYING * best {
                    search.add(packed, repacks);
                }
            }
        }
        let drafts = std::mem::take(&mut search.drafts);
        let built =
            search.ranked(drafts).filter_map(|(draft, features)| search.build(draft, features));
        let schedules: Vec<_> = built.take(count).collect();
        if schedules.is_empty() {
            let (flavor, capability) = (problem.flavor, gpu.properties().capability);
            return Err(error!(
                Hardware,
                format_args!(
                    "no kernel that was built for this GPU takes this product {flavor}; if \
                 TILEWRIGHT_ARCHS was set, it must list {capability}"
                )
            )
            .into());
        }
        Ok(schedules)
    }

    /// The fastest first, with corrected times. Only those that could be the next are corrected.
    fn ranked(&self, mut drafts: Vec<Draft>) -> impl Iterator<Item = (Draft, Option<Features>)> {
        drafts.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let mut waiting = drafts.into_iter().enumerate().peekable();
        // The bits of positive numbers are in their order.
        let mut corrected = BTreeMap::<(u64, usize), _>::new();
        iter::from_fn(move || {
            while let Some((place, mut draft)) = waiting.next_if(|(_, draft)| {
                let least = (draft.seconds * correction::LEAST_FACTOR).to_bits();
                corrected.first_key_value().is_none_or(|((best, _), _)| least < *best)
            }) {
                let features = self.features(&draft);
                draft.seconds *= features.as_ref().map_or(1.0, correction::factor);
                corrected.insert((draft.seconds.to_bits(), place), (draft, features));
            }
            corrected.pop_first().map(|(_, ranked)| ranked)
        })
    }

    fn features(&self, Draft { repacks, problem, multiply, seconds }: &Draft) -> Option<Features> {
        let multiplier = match multiply {
            DraftMultiply::Hopper { choice, .. } => Multiplier::Hopper(choice),
            DraftMultiply::Portable(plan) => Multiplier::Portable(plan),
        };
        let card = self.gpu.properties();
        self.corrects.then(|| correction::features(card, problem, repacks, multiplier, *seconds))
    }

    fn copying(&self, repacks: &[Repack]) -> f64 {
        repacks.iter().map(|repack| repack.seconds(self.gpu.properties())).sum()
    }

    fn add(&mut self, problem: Problem, repacks: Vec<Repack>) {
        let (copying, repacks) = (self.copying(&repacks), Rc::<[Repack]>::from(repacks));
        let (problem, mut found) = (Rc::new(problem), Vec::new());
        for plan in PortablePlan::candidates(self.gpu, &self.kernels.portable, &problem) {
            found.push((plan.seconds(), problem.clone(), DraftMultiply::Portable(plan)));
        }
        if !self.configs.is_empty() && problem.sizes()[3] > 0 {
            let card = self.gpu.properties();
            let (planes, problem) = match Planes::new(&problem) {
                Some((planes, planar)) => (Some(Rc::new(planes)), Rc::new(planar)),
                None => (None, problem),
            };
            let is_copy = repacks.iter().any(|repack| repack.tensor == Tensor::Output);
            let output = if is_copy { Output::Workspace } else { Output::Callers };
            let whole = hopper::choices(&problem, &self.configs, card, &self.resident, output);
            if let (Err(reason), true) = (&whole, repacks.is_empty()) {
                self.obstacle = Some(reason.to_string());
            }
            if planes.is_none() {
                self.add_finished(&problem, [whole.is_err(), false], &mut found);
                // TMA stores no tile of phased rows across them, so B's need their sums transposed.
                if problem.columns.iter().any(|mode| mode.b % PHASES as isize != 0 && mode.b > 1) {
                    self.add_finished(&problem, [false, true], &mut found);
                }
            }
            for choice in whole.into_iter().flatten() {
                let seconds =
                    choice.seconds + planes.as_ref().map_or(0.0, |planes| planes.seconds(card));
                let multiply =
                    DraftMultiply::Hopper { choice, planes: planes.clone(), finish: None };
                found.push((seconds, problem.clone(), multiply));
            }
        }
        let draft = |(seconds, problem, multiply)| Draft {
            repacks: repacks.clone(),
            problem,
            multiply,
            seconds: seconds + copying,
        };
        self.drafts.extend(found.into_iter().map(draft));
    }

    /// The ways that write bare sums for a second kernel: with depth split, and `also_whole`.
    fn add_finished(
        &self,
        problem: &Problem,
        [also_whole, transposed]: [bool; 2],
        found: &mut Vec<(f64, Rc<Problem>, DraftMultiply)>,
    ) {
        if problem.reads.second || problem.groups.is_some() {
            return;
        }
        let partial = Rc::new(into_partials(problem, transposed));
        let configs = self.configs.iter().copied();
        let configs = Vec::from_iter(
            configs.filter(|config| !transposed || config.tiling.form == Form::Phased),
        );
        let choices = |output| {
            hopper::choices(&partial, &configs, self.gpu.properties(), &self.resident, output)
        };
        let splits =
            [(Output::Parts, problem.block_scales.is_none()), (Output::Workspace, also_whole)];
        let mut finishes = BTreeMap::new();
        for choice in
            splits.into_iter().filter(|way| way.1).flat_map(|way| choices(way.0)).flatten()
        {
            let (kernels, splits) = (&self.kernels.portable, choice.splits);
            let plan =
                || FinishPlan::new(self.gpu, kernels, problem, splits, transposed).map(Arc::new);
            if let Some(finish) = finishes.entry(splits).or_insert_with(plan).clone() {
                let seconds = choice.seconds + finish.seconds();
                let multiply = DraftMultiply::Hopper { choice, planes: None, finish: Some(finish) };
                found.push((seconds, partial.clone(), multiply));
            }
        }
    }

    /// `None` where the tensors' modes turn out not to fit tensor maps.
    fn build(&self, draft: Draft, features: Option<Features>) -> Option<Schedule> {
        let Draft { repacks, problem, multiply, seconds } = draft;
        let (multiply, finish) = match multiply {
            DraftMultiply::Portable(plan) => (Multiply::Portable(plan), None),
            DraftMultiply::Hopper { choice, planes, finish } => {
                let part = finish.as_ref().map_or(0, |finish| finish.plane());
                let mapping = Mapping::new(&problem, &choice, part, self.gpu.properties())
                    .ok()?
                    .after(&repacks);
                let sums = problem.flavor.accumulator();
                let bytes = part.saturating_mul(choice.splits * sums.bytes());
                let finish =
                    finish.map(|plan| Finish { plan, bytes, bare: HookOperands::identity(sums) });
                let planes = match planes {
                    Some(planes) => Some((*self.kernels.planes.get(&())?, *planes)),
                    None => None,
                };
                let kernel = *self.kernels.hopper.get(&choice.config)?;
                (Multiply::Hopper(Box::new(HopperPlan { kernel, choice, mapping, planes })), finish)
            }
        };
        Some(Schedule {
            repacks: repacks.to_vec(),
            multiply,
            finish,
            seconds,
            features,
            obstacle: self.obstacle.clone(),
        })
    }
}
