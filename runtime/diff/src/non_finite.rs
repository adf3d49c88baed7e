//! Finds the first NaN or infinity that a launch has added to its memory.

use oclemu_capture::SavedArgument;
use oclemu_ir::{Module, Scalar};

use crate::Number;
use crate::elements::Shape;

/// Whole stretches of this many elements are passed over by a test that vectorises.
const STRETCH: usize = 1024;

/// Knows where the floats lie in each of a kernel's buffers.
pub struct NonFiniteScanner {
    /// The name and, unless it is an image, the shape of each parameter.
    parameters: Vec<(String, Shape)>,
}

impl NonFiniteScanner {
    pub fn new(module: &Module) -> Self {
        let buffers = vec![SavedArgument::Null; module.kernel.parameters.len()];
        let names = module.kernel.parameters.iter().map(|parameter| parameter.name.clone());
        Self { parameters: names.zip(Shape::of_arguments(module, &buffers, &[])).collect() }
    }

    /// The first element that the launch changed into a NaN or an infinity, and its value.
    /// `contents` gives a memory before and after the launch, or nothing to leave it out.
    pub fn first_gained<'a>(
        &self,
        arguments: &[SavedArgument],
        contents: impl Fn(usize) -> Option<[&'a [u8]; 2]>,
    ) -> Option<(String, f64)> {
        self.parameters.iter().zip(arguments).find_map(|((name, shape), argument)| {
            let window = argument.window()?;
            let [before, after] = contents(window.memory)?.map(|bytes| &bytes[window.range()]);
            let shape = match argument {
                SavedArgument::Image(_, image) => &Shape::Image(image.0),
                _ => shape,
            };
            let (offset, value) = first_gained(shape, before, after)?;
            Some((format!("{name}{}", shape.path(offset)), value))
        })
    }
}

fn first_gained(shape: &Shape, before: &[u8], after: &[u8]) -> Option<(usize, f64)> {
    let stride = shape.stride();
    let floats: Vec<_> = shape.elements(stride).filter(|it| it.scalar.is_float()).collect();
    let gained = |offset: usize, scalar: Scalar| {
        let bytes = offset..offset + scalar.bytes() as usize;
        let value = Number::read(scalar, after.get(bytes.clone())?).value();
        (!value.is_finite() && before[bytes.clone()] != after[bytes]).then_some((offset, value))
    };
    let (mut stretches, mut scalars) = (after.chunks(stride * STRETCH).zip(0..), Vec::new());
    scalars.extend(floats.iter().map(|it| it.scalar));
    scalars.sort();
    scalars.dedup();
    let is_aligned =
        floats.iter().all(|it| (it.offset | stride).is_multiple_of(it.scalar.bytes() as usize));
    stretches.find_map(|(bytes, index)| {
        let start = index * stride * STRETCH;
        let is_suspect = scalars.iter().any(|&it| !is_aligned || has_full_exponent(bytes, it));
        if !is_suspect || *bytes == before[start..start + bytes.len()] {
            return None;
        }
        let mut elements = (start..start + bytes.len()).step_by(stride);
        elements.find_map(|at| floats.iter().find_map(|it| gained(at + it.offset, it.scalar)))
    })
}

/// Whether any of these bytes, taken as floats of this type, would be a NaN or an infinity.
fn has_full_exponent(bytes: &[u8], scalar: Scalar) -> bool {
    fn any<const N: usize>(bytes: &[u8], test: impl Fn([u8; N]) -> bool) -> bool {
        bytes.as_chunks().0.iter().fold(false, |found, it| found | test(*it))
    }
    match scalar {
        Scalar::F16 => any(bytes, |it| u16::from_le_bytes(it) & 0x7c00 == 0x7c00),
        Scalar::F32 => any(bytes, |it| !f32::from_le_bytes(it).is_finite()),
        _ => any(bytes, |it| !f64::from_le_bytes(it).is_finite()),
    }
}

#[test]
fn only_a_float_that_has_changed_counts() {
    let text = "struct s { int id; float2 at; };\nkernel void k(global struct s *p) {}";
    let source = oclemu_frontend::Source::from_text("k.cl", text);
    let files = &mut oclemu_frontend::MemoryFiles::default();
    let program = oclemu_frontend::Program::build(source, &Default::default(), files);
    let scanner = NonFiniteScanner::new(&program.into_result().unwrap().module(0));
    let (size, permission) = (16 * 3000, oclemu_ir::Permission::ReadWrite);
    let list =
        [SavedArgument::Buffer(oclemu_capture::Window { memory: 0, offset: 0, size, permission })];
    let set = |bytes: &mut [u8], at: usize, value: f32| {
        bytes[at..at + 4].copy_from_slice(&value.to_le_bytes())
    };
    let mut before = vec![0; size];
    set(&mut before, 8, f32::NAN);
    let mut after = before.clone();
    set(&mut after, 16, f32::NAN);
    assert_eq!(scanner.first_gained(&list, |_| Some([&before, &after])), None);
    set(&mut after, 16 * 2500 + 12, f32::NEG_INFINITY);
    let found = scanner.first_gained(&list, |_| Some([&before, &after]));
    assert_eq!(found, Some(("p[2500].at.y".into(), f64::NEG_INFINITY)));
}
