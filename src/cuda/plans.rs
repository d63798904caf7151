//! The plans that one-call forms have made, so that a repeated call does not plan again.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, PoisonError, RwLock};

use super::{Gpu, Result};

/// Past this many plans all are forgotten. Making one again takes microseconds.
const CAPACITY: usize = 4096;

/// `(key, plan)` pairs, by the hash of their type and key.
pub(super) type Plans = RwLock<HashMap<u64, Box<dyn Any + Send + Sync>>>;

impl Gpu {
    /// The plan that is kept for `key`, or else that of `make`, which is then kept. A plan must
    /// not hold its `Gpu`, which would then never be freed.
    pub fn cached<K, P>(&self, key: &K, make: impl FnOnce() -> Result<P>) -> Result<Arc<P>>
    where
        K: Clone + Eq + Hash + Send + Sync + 'static,
        P: Send + Sync + 'static,
    {
        let plans = self.0.plans.read().unwrap_or_else(PoisonError::into_inner);
        let hash = plans.hasher().hash_one((TypeId::of::<(K, P)>(), key));
        let kept = plans.get(&hash).and_then(|pair| pair.downcast_ref::<(K, Arc<P>)>());
        if let Some((_, plan)) = kept.filter(|(kept, _)| kept == key) {
            return Ok(plan.clone());
        }
        drop(plans);
        let plan = Arc::new(make()?);
        let mut plans = self.0.plans.write().unwrap_or_else(PoisonError::into_inner);
        if plans.len() >= CAPACITY {
            plans.clear();
        }
        plans.insert(hash, Box::new((key.clone(), plan.clone())));
        Ok(plan)
    }
}
