//! Checking a plugin and trying its capabilities, in the sandbox but outside any study.

use std::io::Read;
use std::path::Path;

use host::Variables;
use indexmap::IndexMap;
use jobs::{Input, JobSpec, OutputFile, Stream};
use plugins::{Layer, Package, PluginCheck, Trial, TrialFile, TrialRequest, Use};
use serde_json::json;
use study::{Code, Failure, Result, Stub, is_inner_path};
use tokio::task::block_in_place;

use crate::Runtime;
use methods::plugin::job::{self, Account, Call, Given, RECORD_FILE};

const SHOWN_OUTPUT_BYTES: u64 = 4096;
const PREVIEW_BYTES: u64 = 1000;
const MOST_LISTED_FILES: usize = 100;

pub(super) struct Fault {
    pub layer: Layer,
    pub failure: Failure,
    output: String,
}

/// Ends the job when whoever waits for it goes away.
struct Attendance<'a>(&'a Runtime, &'a Path);

impl Drop for Attendance<'_> {
    fn drop(&mut self) {
        self.0.services.executor.cancel(self.1);
    }
}

impl Runtime {
    pub async fn check_plugin(&self, path: &Path, variables: &Variables) -> Result<PluginCheck> {
        let read = block_in_place(|| Package::read(path));
        let manifest = read.as_ref().ok().map(|package| package.manifest.clone());
        let fault = match read {
            Err(failure) if !path.exists() => return Err(failure),
            Err(failure) => Some(Fault { layer: Layer::Manifest, failure, output: String::new() }),
            Ok(package) => match self.load_fault(&package, variables).await? {
                None => self.example_fault(path, &package, variables).await?,
                fault => fault,
            },
        };
        Ok(match fault {
            None => PluginCheck { ok: true, layer: None, failure: None, output: String::new(), manifest },
            Some(Fault { layer, failure, output }) => {
                PluginCheck { ok: false, layer: Some(layer), failure: Some(failure), output, manifest }
            }
        })
    }

    /// The first of the layers from dependencies to class that fails.
    pub(super) async fn load_fault(&self, package: &Package, variables: &Variables) -> Result<Option<Fault>> {
        // A failure here lies with the machine, not with the plugin.
        self.services.environments.prepare(&[], variables, |_| {}).await?;
        if let Err(failure) =
            self.services.environments.prepare(&job::extra_packages([&package.manifest]), variables, |_| {}).await
        {
            return Ok(Some(Fault { layer: Layer::Dependencies, failure, output: String::new() }));
        }
        let (Trial { failure, output, .. }, record) =
            self.try_job(std::slice::from_ref(package), None, variables).await?;
        Ok(failure.map(|failure| Fault { layer: record.layer.unwrap_or(Layer::Import), failure, output }))
    }

    async fn example_fault(&self, path: &Path, package: &Package, variables: &Variables) -> Result<Option<Fault>> {
        for capability in &package.manifest.capabilities {
            let request = TrialRequest { capability: capability.id.clone(), ..TrialRequest::default() };
            let trial = match self.try_package(path, package, request, variables).await {
                Err(failure) if failure.code == Code::PluginInvalid => {
                    Trial { failure: Some(failure), ..Trial::default() }
                }
                trial => trial?,
            };
            if let Some(mut failure) = trial.failure {
                failure.message = format!("{}: {}", capability.id, failure.message);
                return Ok(Some(Fault { layer: Layer::Examples, failure, output: trial.output }));
            }
        }
        Ok(None)
    }

    pub async fn try_capability(&self, request: TrialRequest, variables: &Variables) -> Result<Trial> {
        let path = Path::new(&request.path).to_owned();
        self.try_package(&path, &block_in_place(|| Package::read(&path))?, request, variables).await
    }

    async fn try_package(
        &self,
        path: &Path,
        package: &Package,
        request: TrialRequest,
        variables: &Variables,
    ) -> Result<Trial> {
        let declared = package.manifest.capability(&request.capability)?;
        let (example, scratch) = (&declared.example, self.services.store.blobs.scratch()?);
        let (call, stubs, packages) = block_in_place(|| -> Result<_> {
            package.unpack(scratch.path())?;
            let mut sources = example.artifact_inputs.clone();
            sources.extend(request.artifact_inputs.clone());
            let inputs = request.inputs.unwrap_or_else(|| example.inputs.clone());
            plugins::check_call(&declared.id, declared, &inputs, &sources)
                .map_err(|cause| plugins::invalid(cause.message, cause.hint))?;
            let give = |(role, name): (String, String)| {
                let path = scratch.path().join(&name);
                if !path.exists() || !(request.artifact_inputs.contains_key(&role) || is_inner_path(&name)) {
                    let hint = "An example's path is relative to plugin.yaml, and stays within the plugin.";
                    return Err(plugins::invalid(format!("{name}, the file for {role}, does not exist."), hint));
                }
                Ok(Given { role, file: Input { name, path }, linked: false, artifact: None })
            };
            let files = sources.into_iter().map(give).collect::<Result<_>>()?;
            let stubs = match request.stubs {
                Some(stubs) => stubs,
                None => plugins::read_stubs(path, &package.manifest, &declared.id)?.unwrap_or(example.stubs.clone()),
            };
            let packages = self.with_unstubbed(package, &stubs)?;
            Ok((
                Call { capability: &declared.id, inputs, files, stubs: json!(stubs), ..Call::default() },
                stubs,
                packages,
            ))
        })?;
        let (mut trial, record) = self.try_job(&packages, Some(call), variables).await?;
        if let Some(unused) = stubs.keys().find(|id| trial.ok && !record.used_stubs.contains(id)) {
            let hint = "Remove the stub, or correct its id. A try that passes it by proves less than it seems to.";
            (trial.ok, trial.failure) =
                (false, Some(plugins::invalid(format!("The stub for {unused} was not used."), hint)));
        }
        Ok(trial)
    }

    /// The package, and the enabled plugins that answer its calls where no stub does.
    fn with_unstubbed(&self, package: &Package, stubs: &IndexMap<String, Stub>) -> Result<Vec<Package>> {
        let is_called = |plugin: &plugins::Plugin| {
            let mut unstubbed = package.manifest.uses.iter().filter(|id| !stubs.contains_key(*id));
            unstubbed.any(|id| plugin.manifest.capability(id).is_ok())
        };
        let names = self
            .services
            .plugins
            .serving(Use::Run)?
            .into_iter()
            .filter(is_called)
            .map(|plugin| plugin.manifest.name)
            .collect();
        let used = self.services.plugins.with_those_used(names, &[], Use::Run)?;
        let others = used.iter().filter(|plugin| plugin.manifest.name != package.manifest.name);
        std::iter::once(Ok(package.clone()))
            .chain(others.map(|plugin| self.services.plugins.package(&plugin.sha256)))
            .collect()
    }

    async fn try_job(
        &self,
        packages: &[Package],
        call: Option<Call<'_>>,
        variables: &Variables,
    ) -> Result<(Trial, Account)> {
        let work = block_in_place(|| job::work(&self.services.store.blobs, packages, call))?;
        let environment =
            self.services.environments.prepare(&work.packages.unwrap_or_default(), variables, |_| {}).await?;
        let scratch = self.services.store.blobs.scratch()?;
        let folder = scratch.path().join("job");
        let _attendance = Attendance(self, &folder);
        let spec = JobSpec { inputs: work.inputs, ..JobSpec::new(folder.clone(), environment, work.program) };
        self.services.executor.submit(spec).await?;
        self.services.executor.wait(&folder).await;
        block_in_place(|| {
            let outcome = self.services.executor.collect(&folder);
            let (mut record, failure) = Account::of(&outcome);
            if let Some(failure) = failure.clone().filter(|failure| failure.code.ends_a_run()) {
                return Err(failure);
            }
            let files = outcome.outputs.iter().filter(|file| file.name != RECORD_FILE).take(MOST_LISTED_FILES);
            let trial = Trial {
                ok: failure.is_none(),
                failure,
                trace: std::mem::take(&mut record.trace),
                values: std::mem::take(&mut record.values),
                metrics: std::mem::take(&mut record.scores),
                files: files.map(preview).collect(),
                output: [Stream::Stdout, Stream::Stderr]
                    .map(|it| jobs::log_tail(&folder, it, SHOWN_OUTPUT_BYTES))
                    .concat(),
            };
            jobs::remove_workspace(&folder).map(|()| (trial, record))
        })
    }
}

fn preview(file: &OutputFile) -> TrialFile {
    let mut start = Vec::new();
    let read = std::fs::File::open(&file.path).and_then(|file| file.take(PREVIEW_BYTES).read_to_end(&mut start));
    let preview = (read.is_ok() && !start.contains(&0)).then(|| String::from_utf8_lossy(&start).into_owned());
    TrialFile { name: file.name.clone(), size: file.size, preview }
}
