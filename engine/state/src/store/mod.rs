//! Files and folders, on a local disk or in S3, for snapshots and for connectors.

mod location;
mod s3;

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

pub use self::location::{Listed, Location, Upload};

/// The process's one asynchronous runtime. It only waits for I/O: tasks have threads of their own.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 8));
        let built = Builder::new_multi_thread().worker_threads(threads).thread_name("io").enable_all().build();
        built.expect("the process can start threads")
    });
    &RUNTIME
}

/// Waits for I/O on a task's own thread.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    runtime().handle().block_on(future)
}
