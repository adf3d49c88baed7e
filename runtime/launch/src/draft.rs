//! A launch whose arguments are still recipes.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use oclemu_frontend::Program;
use oclemu_image::Layout;
use oclemu_interp::{
    Argument, Buffer, DeviceQueues, Kernel, Launch, NdRange, Options, ProgramMemory,
};
use oclemu_ir::{
    AddressSpace, ImageKind, Module, Opaque, Parameter, Permission, Type, ValidModule,
};
use oclemu_report::Report;

use super::compile::{choose_kernel, declaration, signature};
use super::fill::Fill;
use super::sim::Sim;
use super::{Description, Element, Input, Prepared, Tell, made_up, range, value};

pub struct Draft {
    pub program: Arc<Program>,
    pub module: Arc<ValidModule>,
    pub range: NdRange,
    pub options: Options,
    pub arguments: Vec<(Input, Recipe)>,
    pub description: Description,
    built: Report,
}

pub enum Recipe {
    /// What a launch cannot change: a value, a null pointer or the size of local memory.
    Fixed(Argument),
    Buffer(Contents, Permission),
    Image(Contents, Layout),
}

pub struct Contents {
    pub element: Element,
    pub fill: Fill,
    /// In bytes.
    pub size: u64,
}

/// What sort of argument a parameter takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Value,
    Buffer { is_const: bool },
    Local,
    Image(ImageKind, Permission),
    Sampler,
}

/// What a parameter demands of its argument, with all that this depends on.
pub struct Demand<'a> {
    pub parameter: &'a Parameter,
    pub role: Role,
    pub element: Element,
    pub module: &'a Module,
    pub range: &'a NdRange,
    pub tell: Tell,
}

impl<'a> Demand<'a> {
    fn new(parameter: &'a Parameter, module: &'a Module, range: &'a NdRange, tell: Tell) -> Self {
        let role = match module.types[parameter.ty] {
            Type::Pointer { space: AddressSpace::Local, .. } => Role::Local,
            Type::Pointer { space, qualifiers, .. } => {
                Role::Buffer { is_const: qualifiers.is_const || space == AddressSpace::Constant }
            }
            Type::Image(kind, permission) => Role::Image(kind, permission),
            Type::Sampler => Role::Sampler,
            _ => Role::Value,
        };
        let element = Element::of_parameter(parameter.ty, &module.types);
        Self { parameter, role, element, module, range, tell }
    }

    fn is_queue(&self) -> bool {
        self.module.types.opaque(self.parameter.ty) == Some(Opaque::Queue)
    }

    pub fn declaration(&self) -> String {
        declaration(self.parameter, &self.module.types)
    }

    /// A buffer of `count` elements.
    pub fn buffer(&self, fill: Fill, count: u64) -> Recipe {
        let size = self.element.size.saturating_mul(count);
        Recipe::Buffer(
            Contents { element: self.element.clone(), fill, size },
            Permission::ReadWrite,
        )
    }

    /// Pairs a recipe with its description.
    pub fn argument(&self, recipe: Recipe, origin: &str) -> (Input, Recipe) {
        let element = match &recipe {
            Recipe::Image(contents, _) => &contents.element,
            _ => &self.element,
        };
        (Input { origin: origin.into(), ..Input::new(&self.parameter.name, element) }, recipe)
    }
}

impl Draft {
    pub fn new(args: &Description) -> Result<Self> {
        let path = args.file.as_path();
        let sim = has_extension(path, "sim").then(|| Sim::read(path)).transpose()?;
        ensure!(
            sim.is_none() || args.kernel.is_none(),
            "--kernel: a .sim file names its own kernel"
        );

        let source = sim.as_ref().map_or(path, |sim| &sim.program);
        let name = sim.as_ref().map(|sim| &sim.kernel).or(args.kernel.as_ref());
        let (program, built) = args.compile(source)?;
        let index = choose_kernel(&program, name.map(String::as_str), source)?;
        let module = args.device.module(&program, index);
        let range = range::from_flags(args, sim.as_ref().map(|sim| sim.range), &module.kernel)?;

        let parameters = module.kernel.parameters.iter();
        if let Some(pipe) = parameters.clone().find(|it| module.types.pipe(it.ty).is_some()) {
            bail!(
                "`{}` is a pipe, which only a host program can make; use `oclemu exec`",
                pipe.name
            );
        }
        let demands: Vec<_> =
            parameters.map(|it| Demand::new(it, &module, &range, args.tell)).collect();
        let mut listed = sim.map(|sim| sim.arguments(&demands)).transpose()?.into_iter().flatten();
        let mut arguments = Vec::new();
        for (demand, text) in demands.iter().zip(given_values(&args.arguments, &module)?) {
            arguments.push(match (text, listed.next()) {
                (Some(_), _) if demand.is_queue() => {
                    bail!(
                        "--arg: `{}` is a queue, and is given the default one",
                        demand.parameter.name
                    )
                }
                _ if demand.is_queue() => {
                    let queue = Argument::Value(DeviceQueues::SOLE.to_le_bytes().into());
                    demand.argument(Recipe::Fixed(queue), "the default queue")
                }
                (Some(text), _) => value::parse(demand, text).with_context(|| {
                    format!(
                        "--arg {}={text:.60}, for `{}`",
                        demand.parameter.name,
                        demand.declaration()
                    )
                })?,
                (None, Some(argument)) => argument,
                (None, None) => made_up::argument(demand)
                    .with_context(|| format!("cannot make up `{}`", demand.declaration()))?,
            });
        }
        let own = args
            .device
            .sub_group_size_for(&module.kernel)
            .filter(|_| !args.is_sub_group_size_given);
        let sub_group_size = own.unwrap_or(args.options.sub_group_size);
        let options = Options { sub_group_size, ..args.options.clone() };
        let (program, description) = (program.into(), args.clone());
        Ok(Self { program, module, range, options, arguments, description, built })
    }

    /// A launch with fresh buffers and fresh program-scope variables.
    pub fn instantiate(&self) -> Result<Prepared> {
        let arguments = self.arguments.iter().map(|(input, recipe)| {
            let how = if input.made_up { "up " } else { "" };
            recipe.make().with_context(|| format!("cannot make {how}`{}`", input.name))
        });
        let arguments = arguments.collect::<Result<_>>()?;
        let inputs = self.arguments.iter().map(|(input, recipe)| Input {
            starts_as_zeros: recipe.starts_as_zeros(),
            ..input.clone()
        });
        let kernel = Kernel::new(self.module.clone(), ProgramMemory::fresh());
        let mut prepared = Prepared {
            program: self.program.clone(),
            launch: Launch { kernel, range: self.range, arguments },
            options: Options { control: Arc::default(), ..self.options.clone() },
            suppressions: self.description.suppressions.clone(),
            inputs: inputs.collect(),
            shared: Vec::new(),
            words: self.description.words.clone(),
            built: self.built.clone(),
            source_folder: self.description.source_folder.clone(),
        };
        self.description.check_limits(&mut prepared).map(|()| prepared)
    }
}

impl Recipe {
    fn starts_as_zeros(&self) -> bool {
        match self {
            Self::Fixed(_) => false,
            Self::Buffer(contents, _) | Self::Image(contents, _) => {
                matches!(contents.fill, Fill::Zeros | Fill::Uninitialized)
            }
        }
    }

    fn make(&self) -> Result<Argument> {
        let buffer = |Contents { element, fill, size }: &Contents| {
            fill.storage(element, *size).map(Buffer::whole)
        };
        Ok(match self {
            Self::Fixed(argument) => argument.clone(),
            Self::Buffer(contents, permission) => {
                Argument::Buffer(Buffer { permission: *permission, ..buffer(contents)? })
            }
            Self::Image(contents, layout) => Argument::Image(buffer(contents)?, *layout),
        })
    }
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// The text that `--arg` gives for each parameter.
fn given_values<'a>(args: &'a [String], module: &Module) -> Result<Vec<Option<&'a str>>> {
    let parameters = &module.kernel.parameters;
    let mut values = vec![None; parameters.len()];
    for arg in args {
        let Some((name, value)) = arg.split_once('=') else {
            bail!("--arg {arg:.60}: expected NAME=VALUE, such as n=1024 or x=range:1024");
        };
        let name = name.trim();
        let Some(index) = parameters.iter().position(|parameter| parameter.name == name) else {
            let kernel = signature(&module.kernel, &module.types);
            bail!("--arg: the kernel has no parameter named `{name}`; it is\n  {kernel}");
        };
        ensure!(values[index].replace(value.trim()).is_none(), "--arg: `{name}` is given twice");
    }
    Ok(values)
}
