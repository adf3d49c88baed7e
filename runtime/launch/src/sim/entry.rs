//! One argument of a `.sim` file: `<flag flag ...>` and any values.

use anyhow::{Context, Result, bail, ensure};
use oclemu_interp::Argument;
use oclemu_ir::{AddressSpace, Permission, Scalar, Type};
use oclemu_report::counted;

use super::scanner::Scanner;
use crate::data::{self, Number};
use crate::draft::{Contents, Demand, Recipe, Role};
use crate::element::push;
use crate::fill::Fill;
use crate::{Element, Input, Radix};

const TYPES: [Scalar; 11] = {
    use Scalar::*;
    [I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64]
};

#[derive(Default)]
struct Header<'a> {
    size: Option<u64>,
    scalar: Option<Scalar>,
    start: Option<Start<'a>>,
    permission: Option<Permission>,
    hex: bool,
    dump: bool,
}

/// What takes the place of listed values.
#[derive(Clone, Copy, PartialEq)]
enum Start<'a> {
    Fill(&'a str),
    Range(&'a str),
    Noinit,
    Null,
}

pub fn parse(scanner: &mut Scanner, demand: &Demand) -> Result<(Input, Recipe)> {
    let header = Header::parse(scanner.header()?)?;
    header.check_role(demand)?;
    let element = header.scalar.unwrap_or(demand.element.shown_as().0);
    let recipe = header.recipe(scanner, demand, element)?;
    if let Some(word) = scanner.value() {
        bail!("`{word:.40}` is one value too many");
    }
    let origin = if header.start == Some(Start::Noinit) { "uninit" } else { "" };
    let (input, recipe) = demand.argument(recipe, origin);
    let width = (demand.element.size / u64::from(element.bytes())).max(1);
    let dump = header.dump.then_some(if header.hex { Radix::Hex } else { Radix::Decimal });
    Ok((Input { element, width, dump, ..input }, recipe))
}

impl<'a> Header<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let mut header = Self::default();
        for flag in text.split_whitespace() {
            let clashes = match flag.split_once('=').unwrap_or((flag, "")) {
                ("size", size) => {
                    let size = size.parse().ok();
                    let size =
                        size.with_context(|| format!("`{flag:.40}` is no number of bytes"))?;
                    header.size.replace(size).is_some()
                }
                ("fill", value) => header.start.replace(Start::Fill(value)).is_some(),
                ("range", range) => header.start.replace(Start::Range(range)).is_some(),
                ("noinit", "") => header.start.replace(Start::Noinit).is_some(),
                ("null", "") => header.start.replace(Start::Null).is_some(),
                ("ro", "") => header.permission.replace(Permission::ReadOnly).is_some(),
                ("wo", "") => header.permission.replace(Permission::WriteOnly).is_some(),
                ("hex", "") => std::mem::replace(&mut header.hex, true),
                ("dump", "") => std::mem::replace(&mut header.dump, true),
                _ => {
                    let scalar = TYPES.into_iter().find(|scalar| scalar.name() == flag);
                    let scalar = scalar.with_context(|| format!("unknown flag `{flag:.40}`"))?;
                    header.scalar.replace(scalar).is_some()
                }
            };
            ensure!(!clashes, "`{flag:.40}` conflicts with an earlier flag");
        }
        Ok(header)
    }

    fn check_role(&self, demand: &Demand) -> Result<()> {
        ensure!(!matches!(demand.role, Role::Image(..)), "a .sim file cannot hold an image");
        let buffer_flags = [
            ("dump", self.dump),
            ("noinit", self.start == Some(Start::Noinit)),
            ("null", self.start == Some(Start::Null)),
        ];
        for (flag, is_given) in buffer_flags {
            let is_buffer = matches!(demand.role, Role::Buffer { .. });
            ensure!(is_buffer || !is_given, "`{flag}` is for global and constant pointers only");
        }
        let ty = demand.module.types[demand.parameter.ty];
        let is_global = matches!(ty, Type::Pointer { space: AddressSpace::Global, .. });
        ensure!(
            is_global || self.permission.is_none(),
            "`ro` and `wo` are for global pointers only"
        );
        Ok(())
    }

    fn recipe(&self, scanner: &mut Scanner, demand: &Demand, scalar: Scalar) -> Result<Recipe> {
        if self.start == Some(Start::Null) {
            ensure!(self.size.is_none() && !self.dump, "`null` excludes `size` and `dump`");
            return Ok(Recipe::Fixed(Argument::Null));
        }
        let size = self.size.context("the header needs size=BYTES")?;
        if demand.role == Role::Local {
            return Ok(Recipe::Fixed(Argument::Local(size)));
        }
        data::check_size(size)?;
        let (is_buffer, expected) =
            (matches!(demand.role, Role::Buffer { .. }), demand.element.size);
        ensure!(
            is_buffer || size == expected,
            "size={size}, but the parameter has {expected} bytes"
        );
        let (name, bytes) = (scalar.name(), u64::from(scalar.bytes()));
        ensure!(
            size.is_multiple_of(bytes),
            "size={size} is no multiple of the {bytes} bytes of `{name}`"
        );

        let is_struct =
            matches!(self.start, None | Some(Start::Range(_))) && demand.element.scalar.is_none();
        let count = size / bytes;
        let fill = self.fill(scanner, scalar, count).map_err(|error| match self.scalar {
            None if is_struct => error.context("with no type flag, the values are bytes"),
            _ => error,
        })?;
        let element = Element::plain(scalar, 1);
        if !is_buffer {
            let bytes = oclemu_interp::Buffer::whole(fill.storage(&element, size)?).to_vec();
            return Ok(Recipe::Fixed(Argument::Value(bytes)));
        }
        let permission = self.permission.unwrap_or(Permission::ReadWrite);
        Ok(Recipe::Buffer(Contents { element, fill, size }, permission))
    }

    fn fill(&self, scanner: &mut Scanner, scalar: Scalar, count: u64) -> Result<Fill> {
        let mut bytes = Vec::new();
        match self.start {
            Some(Start::Noinit | Start::Null) => return Ok(Fill::Uninitialized),
            Some(Start::Fill(text)) => match self.bits(text, scalar)? {
                0 => return Ok(Fill::Zeros),
                bits => push(&mut bytes, scalar, bits),
            },
            Some(Start::Range(text)) => return self.range(text, scalar, count),
            None => {
                for index in 0..count {
                    let missing =
                        || format!("expected {}, but found {index}", counted(count, "value"));
                    let text = scanner.value().with_context(missing)?;
                    data::make_room(&mut bytes)?;
                    push(&mut bytes, scalar, self.bits(text, scalar)?);
                }
            }
        }
        Ok(Fill::Repeat(bytes))
    }

    fn range(&self, text: &str, scalar: Scalar, count: u64) -> Result<Fill> {
        let number = |text| self.bits(text, scalar).map(|bits| Number::from_bits(scalar, bits));
        let &[first, step, last] = text.split(':').collect::<Vec<_>>().as_slice() else {
            bail!("expected range=FIRST:STEP:LAST");
        };
        let (first, step, last) = (number(first)?, number(step)?, number(last)?);
        let span = match (first, last) {
            (Number::Integer(first), Number::Integer(last)) => (last - first) as f64,
            _ => last.to_f64() - first.to_f64(),
        };
        let values = span / step.to_f64() + 1.0;
        // A step such as 0.1 is not exact.
        let slack = if scalar.is_float() { (values * 1e-6).min(0.25) } else { 0.0 };
        ensure!(
            (values - count as f64).abs() <= slack,
            "range={text:.60} gives {values} values, but the size is that of {count}"
        );
        Ok(Fill::Steps { first, step })
    }

    fn bits(&self, text: &str, scalar: Scalar) -> Result<u64> {
        if scalar.is_float() {
            let is_decimal = text.parse::<f64>().is_ok() && text.contains(char::is_numeric);
            ensure!(is_decimal, "`{text:.40}` is not a decimal number");
            return Number::parse_as(text, scalar);
        }
        let (radix, digits) = match self.hex {
            true => (16, text.to_lowercase().replacen("0x", "", 1).into()),
            false => (10, std::borrow::Cow::Borrowed(text)),
        };
        let value = i128::from_str_radix(&digits, radix).ok();
        let value =
            value.with_context(|| format!("`{text:.40}` is not an integer in base {radix}"))?;
        let wraps = matches!(scalar, Scalar::U16 | Scalar::U32 | Scalar::U64);
        if wraps && (-i128::from(scalar.mask())..0).contains(&value) {
            return Ok(Number::Integer(value).wrapped(scalar));
        }
        Number::Integer(value).to_bits(scalar)
    }
}
