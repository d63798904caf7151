//! Runs compilations side by side, as many as cargo's jobserver allows.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock, mpsc};
use std::thread;

use super::BuildError;

// SAFETY: cargo passes the jobserver's descriptors to a build script, and this opens them once.
static JOBSERVER: LazyLock<Option<jobserver::Client>> =
    LazyLock::new(|| unsafe { jobserver::Client::from_env() });

/// `job` of each item, in order. The first error ends the run.
pub fn try_map<T: Sync, R: Send + Sync>(
    items: &[T],
    job: impl Fn(&T) -> Result<R, BuildError> + Sync,
) -> Result<Vec<R>, BuildError> {
    let results: Vec<OnceLock<Result<R, BuildError>>> =
        items.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { break };
            if results[index].get_or_init(|| job(item)).is_err() {
                next.store(items.len(), Ordering::Relaxed);
            }
        }
    };
    let (sender, tokens) = mpsc::channel();
    let tokens = Mutex::new(tokens);
    thread::scope(|scope| {
        // Tokens are awaited off this thread, which owns one already. Two build scripts that
        // blocked for more could wait for each other forever.
        let requests = JOBSERVER.clone().and_then(|jobserver| {
            jobserver.into_helper_thread(move |token| _ = sender.send(token)).ok()
        });
        if let Some(requests) = &requests {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            for _ in 1..items.len().min(cores) {
                requests.request_token();
                scope.spawn(|| {
                    let token = tokens.lock().ok().and_then(|tokens| tokens.recv().ok());
                    if let Some(Ok(_token)) = token {
                        work();
                    }
                });
            }
        }
        work();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}
