//! A compiled program, with all that it takes to compile it again.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::{io, mem};

use tappet::internal::Executable;
use tappet::internal::connectors::{BufferReader, Destination, OutputFormat, OutputSpec, create};
use tappet::internal::engine::checkpoint::Recipe;
use tappet::internal::engine::migration::{Migration, Verdict};
use tappet::internal::engine::pieces::Encoders;
use tappet::internal::events::{Disorder, Sink};
use tappet::internal::ir::{Output, Program};
use tappet::internal::language::{Compiled, Request, SourceFile};
use tappet::internal::operators::LIBRARY;
use tappet::internal::operators::functions::{evaluate, library_function};

use crate::{Deployment, Error, Limits, Plan, ProgramSource, Reset};

/// The name and text of each of the library's files. It is far larger than most programs, so they share it.
pub type Library = Arc<Vec<(String, String)>>;

static OWN_LIBRARY: LazyLock<Library> =
    LazyLock::new(|| Arc::new(LIBRARY.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect()));

pub struct Definition {
    pub executable: Arc<Executable>,
    /// Without its library.
    pub recipe: Recipe,
    pub library: Library,
    pub record: bool,
}

impl Definition {
    /// Also gives the compiler's warnings.
    pub fn compile(name: &str, sent: &Deployment, limits: &Limits) -> Result<(Definition, Option<String>), Error> {
        let texts = sent.files.iter().chain(&sent.params).chain([(&sent.file, &sent.source)]);
        if texts.map(|(name, text)| name.len() + text.len()).sum::<usize>() > limits.source_bytes_max {
            let limit = limits.source_bytes_max;
            return Err(Error::TooLarge(format!("a program, its files and its params may have at most {limit} bytes")));
        }
        let (Compiled { program, warnings, .. }, recipe) = lower(name, sent)?;
        let definition = link(program).and_then(|executable| Definition::new(executable, recipe, sent.record));
        let definition = definition.map_err(|cause| Error::Compile(format!("error: {cause}\n")))?;
        Ok((definition, (!warnings.is_empty()).then(|| warnings.render(false))))
    }

    /// Compiles a stored program, with the library that it was deployed with.
    pub fn revive(recipe: Recipe, record: bool) -> Result<Definition, String> {
        Definition::new(recipe.compile()?, recipe, record)
    }

    fn new(executable: Executable, mut recipe: Recipe, record: bool) -> Result<Definition, String> {
        executable.prepare().map_err(|error| error.to_string())?;
        let library = mem::take(&mut recipe.library);
        let library = if library == **OWN_LIBRARY { OWN_LIBRARY.clone() } else { Arc::new(library) };
        Ok(Definition { executable: Arc::new(executable), recipe, library, record })
    }

    pub fn program(&self) -> &Program {
        self.executable.program()
    }

    pub fn streams(&self) -> impl Iterator<Item = &str> {
        self.program().inputs.iter().map(|input| input.spec.name.as_str())
    }

    /// One, for all its outputs, as `tappet run` writes them in JSON Lines.
    pub fn encoders(&self) -> Encoders {
        let program = self.program();
        let spec = |(index, output): (usize, &Output)| OutputSpec {
            index,
            name: output.name.clone(),
            event: program.streams[output.stream].event.clone(),
        };
        let outputs: Vec<_> = program.outputs.iter().enumerate().map(spec).collect();
        let sink = create(Destination::Writer(Box::new(io::sink())), &outputs, Some(OutputFormat::JsonLines));
        vec![((0..outputs.len()).collect(), sink.expect("there is nothing to open").encoder())]
    }

    pub fn whole_recipe(&self) -> Recipe {
        let mut recipe = self.recipe.clone();
        recipe.library = self.library.to_vec();
        recipe
    }

    /// What it keeps of the state of `old`, which is none for a program that is new or has failed.
    pub fn plan(&self, old: Option<&Definition>, replaces: bool) -> Plan {
        let mut plan = Plan { replaces, ..Plan::default() };
        for fate in Migration::new(old.unwrap_or(self).program(), &self.executable).fates() {
            let machine = fate.machine.clone();
            match if old.is_some() { fate.verdict } else { Verdict::New } {
                Verdict::Kept => plan.kept.push(machine),
                Verdict::New => plan.added.push(machine),
                Verdict::Reset => plan.reset.push(Reset { machine, reason: fate.notes.join("; ") }),
                Verdict::Dropped => plan.reset.push(Reset { machine, reason: "the new program lacks it".to_owned() }),
            }
        }
        plan
    }
}

impl ProgramSource {
    /// Compiles it as the service did, but with this release's library.
    pub fn compile(&self) -> Result<Compiled, Error> {
        let ProgramSource { info, file, source, files, params } = self.clone();
        lower(&info.name, &Deployment { file, source, files, params, ..Deployment::default() }).map(|(it, _)| it)
    }
}

/// A `use` finds only the files that were sent.
fn lower(name: &str, sent: &Deployment) -> Result<(Compiled, Recipe), Error> {
    let file = if sent.file.is_empty() { format!("{name}.flow") } else { shortest(&sent.file) };
    let mut files: BTreeMap<_, _> = sent.files.iter().map(|(path, text)| (shortest(path), text)).collect();
    files.insert(file.clone(), &sent.source);
    let source = |name: String| match files.get(&name) {
        Some(text) => Ok(SourceFile { name, text: text.strip_prefix('\u{feff}').unwrap_or(text).to_owned() }),
        None => Err("it did not come with the program".to_owned()),
    };
    let loader = |user: &str, written: &str| source(beside(user, written));
    let params: Vec<_> = sent.params.clone().into_iter().collect();
    let program = source(file).map_err(Error::Invalid)?;
    let request = Request { program, loader: &loader, library: LIBRARY, evaluate: &evaluate, params: &params };
    Recipe::record(&request, None).map_err(|errors| Error::Compile(errors.render(false)))
}

/// Also refuses what cannot run on a stream that never ends.
fn link(program: Program) -> Result<Executable, String> {
    for spec in program.inputs.iter().map(|input| &input.spec) {
        if spec.disorder == Disorder::Any {
            return Err(format!(
                "the input `{}` is `late any`, but a stream never ends; give it a duration",
                spec.name
            ));
        }
        BufferReader::new(spec).map_err(|error| error.0)?;
    }
    let functions = program.externs.iter().map(|declared| {
        let (name, place) = (&declared.name, &program.places[declared.place as usize]);
        let function = library_function(name).filter(|_| declared.library);
        function.ok_or_else(|| format!("{place}: a service has nothing to supply `extern fn {name}` with"))
    });
    let functions = functions.collect::<Result<_, _>>()?;
    Ok(Executable::new(program, functions))
}

/// The path that `written` means in the file `user`.
fn beside(user: &str, written: &str) -> String {
    match user.rsplit_once('/') {
        Some((folder, _)) if !written.starts_with('/') => shortest(&format!("{folder}/{written}")),
        _ => shortest(written),
    }
}

/// One spelling for each path.
fn shortest(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || parts.pop_if(|last| *last != "..").is_none() {
            parts.push(part);
        }
    }
    format!("{}{}", if path.starts_with('/') { "/" } else { "" }, parts.join("/"))
}
