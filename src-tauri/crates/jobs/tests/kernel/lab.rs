//! A data directory with a kernel in it, for one test.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use host::{Folders, Variables};
use jobs::{Cell, CellEnding, CellResult, CellRun, Environments, Executor, Input, Kernel, KernelSpec};
use tempfile::TempDir;

pub const UNDER_LANDLOCK: &str = "TEST_UNDER_LANDLOCK";

pub struct Lab {
    pub folders: Folders,
    pub kernel: Kernel,
    pub spec: KernelSpec,
    /// Holds the data directory, and the user's own files beside it.
    pub root: TempDir,
    cells: AtomicUsize,
}

pub fn folders_in(root: &Path) -> Folders {
    let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("test-cache");
    let cache = std::env::var_os("SCIENTIFIC_AGENT_CACHE_DIR").map_or(shared, PathBuf::from);
    Folders { data: root.join("data"), cache }
}

pub async fn base_spec(folders: &Folders) -> KernelSpec {
    KernelSpec::new(Environments::new(folders).prepare(&[], &Variables::default(), |_| {}).await.unwrap())
}

pub fn cell(id: &str, code: &str) -> Cell {
    Cell { id: id.to_owned(), code: code.to_owned(), language: jobs::Language::Python, timeout_seconds: 300 }
}

pub async fn finish(kernel: &Kernel, cell: &Cell) -> CellResult {
    match kernel.run(cell).await.unwrap() {
        CellRun::Finished(result) => *result,
        CellRun::NoKernel(why) => panic!("no kernel ran {cell:?}: {why:?}"),
    }
}

pub async fn eventually(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never came to pass");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

impl Lab {
    pub async fn without_a_kernel() -> Self {
        let root = tempfile::tempdir().unwrap();
        let folders = folders_in(root.path());
        std::fs::create_dir(&folders.data).unwrap();
        let (kernel, spec) = (Kernel::new(&folders, folders.data.join("kernel")), base_spec(&folders).await);
        Self { folders, kernel, spec, root, cells: AtomicUsize::new(0) }
    }

    pub async fn with(adjust: impl FnOnce(&mut Self)) -> Self {
        let mut lab = Self::without_a_kernel().await;
        adjust(&mut lab);
        lab.kernel.start(&lab.spec).await.unwrap();
        if std::env::var_os(UNDER_LANDLOCK).is_some() {
            assert_eq!(lab.value("__import__('os').getcwd() == '/workspace'").await, "False");
        }
        lab
    }

    pub async fn new() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn run(&self, code: &str) -> CellResult {
        finish(&self.kernel, &cell(&format!("c{}", self.cells.fetch_add(1, Ordering::Relaxed)), code)).await
    }

    pub async fn complete(&self, code: &str) -> CellResult {
        let result = self.run(code).await;
        assert_eq!(result.ending, CellEnding::Completed, "{code}\n{result:#?}");
        result
    }

    pub async fn value(&self, code: &str) -> String {
        self.complete(code).await.value.unwrap()
    }

    /// Starts a cell that prints something, and returns once it has.
    pub async fn begin(&self, cell: Cell) -> tokio::task::JoinHandle<CellResult> {
        let (kernel, id) = (self.kernel.clone(), cell.id.clone());
        let running = tokio::spawn(async move { finish(&kernel, &cell).await });
        eventually(|| !self.kernel.preview(&id).stdout.is_empty()).await;
        running
    }

    /// Writes one of the user's files.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(&path, content)).unwrap();
        path
    }

    pub async fn put(&self, name: &str, content: &str) -> study::Result<()> {
        self.kernel.put_input(Input { name: name.to_owned(), path: self.write("to-put", content) }).await
    }
}

impl Drop for Lab {
    /// Even a test that fails leaves no kernel.
    fn drop(&mut self) {
        let (executor, folder) = (Executor::new(&self.folders), self.folders.data.join("kernel"));
        executor.cancel(&folder);
        while matches!(executor.poll(&folder), jobs::JobState::Running(_)) {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}
