//! NumPy's `.npy` files.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr, WriterBuilder};
use oclemu_ir::Scalar;

/// An array, little-endian and in C order whatever its file was.
pub struct Npy {
    /// `None` for records whose fields are of several types.
    pub element: Option<Scalar>,
    pub is_structured: bool,
    /// The numbers in a record.
    pub fields: Vec<Field>,
    /// The size of one item of the array.
    pub item_size: u64,
    pub shape: Vec<u64>,
    pub bytes: Vec<u8>,
}

/// Each number of an array in a record has that array's name.
pub struct Field {
    pub name: String,
    pub scalar: Scalar,
    pub offset: usize,
}

/// A larger record is taken as plain bytes.
const MAX_NAMED_RECORD: usize = 1 << 20;
/// NumPy itself refuses a longer header.
const MAX_HEADER: usize = 10_000;
/// The time to parse a header doubles with each level of brackets.
const MAX_HEADER_DEPTH: i32 = 12;

pub fn read_npy(path: &Path) -> Result<Npy> {
    let bytes = super::read_file(path)?;
    parse(bytes).with_context(|| format!("cannot read {} as a .npy file", path.display()))
}

fn parse(mut bytes: Vec<u8>) -> Result<Npy> {
    let header = check_header(&bytes)?;
    remove_titles(&mut bytes[header]);
    let mut data = bytes.as_slice();
    let header = NpyHeader::from_reader(&mut data).ok().context("its header is damaged")?;
    bytes.drain(..bytes.len() - data.len());

    let dtype = header.dtype();
    ensure!(!dtype.uses_pickled_array(), "it holds Python objects, not numbers");
    let item_size = dtype.num_bytes().filter(|&size| size > 0).context("its items are empty")?;
    let size = header.shape().iter().try_fold(item_size as u64, |size, &n| size.checked_mul(n));
    ensure!(
        size == Some(bytes.len() as u64),
        "its header promises an array of shape {:?} and type {}, but {} bytes follow",
        header.shape(),
        dtype.descr(),
        bytes.len()
    );
    ensure!(!bytes.is_empty(), "the array is empty");

    if header.order() == Order::Fortran {
        bytes = to_c_order(&bytes, header.shape(), item_size)?;
    }
    let mut shape = header.shape().to_vec();
    let element = match &dtype {
        DType::Plain(ty) => {
            shape.extend((ty.type_char() == TypeChar::Complex).then_some(2));
            Some(scalar(ty)?)
        }
        // PyOpenCL's vectors are records, with a field for each component.
        DType::Record(fields) if fields.iter().all(|field| field.dtype == fields[0].dtype) => {
            shape.push(fields.len() as u64);
            if let DType::Plain(ty) = &fields[0].dtype { scalar(ty).ok() } else { None }
        }
        _ => None,
    };
    bytes.chunks_exact_mut(item_size).for_each(|item| to_little_endian(&dtype, item));
    let is_structured = !matches!(dtype, DType::Plain(_));
    let mut fields = Vec::new();
    if is_structured && item_size <= MAX_NAMED_RECORD {
        list_fields(&dtype, "", 0, &mut fields);
    }
    Ok(Npy { element, is_structured, fields, item_size: item_size as u64, shape, bytes })
}

fn list_fields(dtype: &DType, name: &str, mut offset: usize, fields: &mut Vec<Field>) {
    match dtype {
        DType::Plain(ty) => {
            let Ok(scalar) = scalar(ty) else { return };
            let parts = (offset..offset + size(dtype)).step_by(scalar.bytes() as usize);
            fields.extend(parts.map(|offset| Field { name: name.into(), scalar, offset }));
        }
        DType::Array(_, inner) => {
            let starts = (offset..offset + size(dtype)).step_by(size(inner).max(1));
            starts.for_each(|start| list_fields(inner, name, start, fields));
        }
        DType::Record(members) => {
            let is_vector = !name.is_empty() && members.first().is_some_and(|it| it.name == "s0");
            for member in members {
                let prefix = if is_vector { format!("{name}.") } else { String::new() };
                // PyOpenCL names the padding of its vectors.
                if !(member.name == "padding0" && members[0].name == "s0") {
                    list_fields(&member.dtype, &(prefix + &member.name), offset, fields);
                }
                offset += size(&member.dtype);
            }
        }
    }
}

fn size(dtype: &DType) -> usize {
    dtype.num_bytes().unwrap_or(0)
}

/// Turns each field `(('x', 's0'), '<f4')` into `('s0', '<f4')`, as the parser knows no titles.
fn remove_titles(header: &mut [u8]) {
    let find = |text: &[u8], part: &[u8]| text.windows(part.len()).position(|it| it == part);
    while let Some(start) = find(header, b"(('") {
        let pair = &mut header[start + 1..];
        let Some((comma, end)) = find(pair, b"',").zip(find(pair, b"')")) else { return };
        pair[..comma + 2].fill(b' ');
        pair[end + 1] = b' ';
    }
}

/// Refuses a header that would overflow its parser, or take it too much time or stack.
/// Gives the place of its text.
fn check_header(bytes: &[u8]) -> Result<Range<usize>> {
    let (length, text) = match *bytes {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, ref text @ ..] => ([a, b, 0, 0], text),
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, a, b, c, d, ref text @ ..] => {
            ([a, b, c, d], text)
        }
        _ => bail!("it does not begin like one"),
    };
    let length = u32::from_le_bytes(length) as usize;
    let start = bytes.len() - text.len();
    ensure!(length <= MAX_HEADER, "its header is over the limit of {MAX_HEADER} bytes");
    let text = String::from_utf8_lossy(text.get(..length).context("its header is cut short")?);
    let shape = text.rsplit("shape").next().and_then(|rest| rest.split(')').next());
    let mut extents = shape.unwrap_or_default().split(|c: char| !c.is_ascii_digit());
    let multiply = |count: u64, extent: &str| count.checked_mul(extent.parse().unwrap_or(1).max(1));
    extents.try_fold(1, multiply).context("its shape is impossibly large")?;
    let mut depth = 0;
    for byte in text.as_bytes() {
        depth =
            (depth + i32::from(b"([{".contains(byte)) - i32::from(b")]}".contains(byte))).max(0);
        ensure!(depth <= MAX_HEADER_DEPTH, "its header is nested too deeply");
    }
    Ok(start..start + length)
}

fn scalar(ty: &TypeStr) -> Result<Scalar> {
    Ok(match (ty.type_char(), ty.size_field()) {
        (TypeChar::Bool, 1) => Scalar::U8,
        (TypeChar::Int, size @ (1 | 2 | 4 | 8)) => Scalar::integer(size as u32, true),
        (TypeChar::Uint, size @ (1 | 2 | 4 | 8)) => Scalar::integer(size as u32, false),
        (TypeChar::Float, 2) => Scalar::F16,
        (TypeChar::Float, 4) | (TypeChar::Complex, 8) => Scalar::F32,
        (TypeChar::Float, 8) | (TypeChar::Complex, 16) => Scalar::F64,
        _ => bail!("OpenCL has no type like its `{ty}`"),
    })
}

fn to_little_endian(dtype: &DType, item: &mut [u8]) {
    match dtype {
        DType::Plain(ty) if ty.endianness() == Endianness::Big => {
            let part = scalar(ty).map_or(1, |scalar| scalar.bytes() as usize);
            item.chunks_exact_mut(part).for_each(<[u8]>::reverse);
        }
        DType::Plain(_) => {}
        DType::Array(_, inner) => {
            let parts = item.chunks_exact_mut(size(inner).max(1));
            parts.for_each(|part| to_little_endian(inner, part));
        }
        DType::Record(fields) => {
            let mut offset = 0;
            for field in fields {
                to_little_endian(&field.dtype, &mut item[offset..offset + size(&field.dtype)]);
                offset += size(&field.dtype);
            }
        }
    }
}

fn to_c_order(bytes: &[u8], shape: &[u64], item_size: usize) -> Result<Vec<u8>> {
    let mut reordered = super::reserve(bytes.len() as u64)?;
    for index in 0..(bytes.len() / item_size) as u64 {
        let peel = |(rest, source), &extent| (rest / extent, source * extent + rest % extent);
        let (_, source): (u64, u64) = shape.iter().rev().fold((index, 0), peel);
        reordered.extend_from_slice(&bytes[source as usize * item_size..][..item_size]);
    }
    Ok(reordered)
}

/// Writes `bytes` as an array of `element`, whose `shape` has the slowest dimension first.
pub fn write_npy(path: &Path, element: Scalar, shape: &[u64], bytes: &[u8]) -> Result<()> {
    let kind = match element {
        _ if element.is_float() => 'f',
        _ if element.is_signed() => 'i',
        _ => 'u',
    };
    let order = if element.bytes() == 1 { '|' } else { '<' };
    let dtype = DType::Plain(format!("{order}{kind}{}", element.bytes()).parse()?);
    let write = || {
        let header = npyz::WriteOptions::new_header_only().dtype(dtype).shape(shape);
        header.writer(File::create(path)?).write_header_only()?.write_all(bytes)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
