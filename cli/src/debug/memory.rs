//! `x`, and Oclgrind's `gmem`, `lmem` and `pmem`.

use anyhow::{Context, Result, bail, ensure};
use oclemu_debug::number::{self, UNSET};
use oclemu_debug::protocol::{Format, Memory, ReadMemory};
use oclemu_ir::Scalar;

use super::console::Shell;
use super::{parse, values};

/// The most bytes that one command shows.
const MAX_BYTES: u64 = 1 << 20;

fn address(shell: &Shell, expression: &str) -> Result<u64> {
    // Evaluated as written first, so that an error speaks of the user's own text.
    let written = values::evaluate(shell, expression, Format::Natural, false)?;
    ensure!(
        written.memory_object.is_none(),
        "A buffer has no address in the host. Try \"print {expression}[0]@8\"."
    );
    let value = values::evaluate(
        shell,
        &format!("(unsigned long)({expression})"),
        Format::Unsigned,
        false,
    )?;
    value.text.parse().ok().with_context(|| format!("The address {expression} is unset."))
}

fn read(shell: &Shell, address: u64, size: u64) -> Result<Memory> {
    ensure!(size <= MAX_BYTES, "That is more than the limit of {MAX_BYTES} bytes. Try \"save\".");
    shell.call(ReadMemory { context: shell.context(), address, size })
}

fn ensure_whole(memory: &Memory, address: u64, size: u64) -> Result<()> {
    let got = memory.bytes.len() as u64;
    ensure!(got == size, "Cannot access memory at address {:#x}", address.wrapping_add(got));
    Ok(())
}

pub fn examine(shell: &mut Shell, text: &str) -> Result<()> {
    let (letters, expression) = parse::letters(text);
    let (next, last_letters) = shell.console.examined.clone().unzip();
    let letters = last_letters.filter(|_| text.is_empty()).unwrap_or(letters.into());
    let start = match expression {
        "" => next.context("Argument required (starting display address).")?,
        _ => address(shell, expression)?,
    };
    let (count, kinds) =
        letters.split_at(letters.find(char::is_alphabetic).unwrap_or(letters.len()));
    let (count, size) = (parse::count(count)?, kinds.chars().find_map(|c| "bhwg".find(c)));
    let size = size.map(|power| 1u64 << power);
    let end = match kinds.replace(['b', 'h', 'w', 'g'], "").as_str() {
        "s" => strings(shell, start, count)?,
        "c" => units(shell, start, count, size.unwrap_or(1), Format::Char)?,
        "a" => units(shell, start, count, 8, Format::Hex)?,
        "" | "x" => units(shell, start, count, size.unwrap_or(4), Format::PaddedHex)?,
        letter => units(shell, start, count, size.unwrap_or(4), parse::format(letter)?)?,
    };
    shell.console.examined = Some((end, letters));
    Ok(())
}

/// Shows `count` units, and gives the address after them.
fn units(shell: &mut Shell, start: u64, count: u64, size: u64, format: Format) -> Result<u64> {
    let scalar = match (format, size) {
        (Format::Float, 1) => bail!("No floating-point type has one byte."),
        (Format::Float, 2) => Scalar::F16,
        (Format::Float, 4) => Scalar::F32,
        (Format::Float, _) => Scalar::F64,
        _ => Scalar::integer(size as u32, true),
    };
    let memory = read(shell, start, count.saturating_mul(size))?;
    let unit =
        |bits: Option<u64>| bits.map_or(UNSET.into(), |bits| number::text(scalar, bits, format));
    let texts: Vec<_> = memory.numbers(size as usize).map(unit).collect();
    let per_row = (16 / size).min(8);
    for (row, texts) in (0..).zip(texts.chunks(per_row as usize)) {
        shell.say(format!("{:#x}:\t{}", start + row * per_row * size, texts.join("\t")));
    }
    ensure_whole(&memory, start, count * size)?;
    Ok(start.wrapping_add(count * size))
}

fn strings(shell: &mut Shell, mut start: u64, count: u64) -> Result<u64> {
    for _ in 0..count.min(1000) {
        let memory = read(shell, start, 200)?;
        let text = memory.bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        shell.say(format!("{start:#x}:\t\"{}\"", text.escape_ascii()));
        start += text.len() as u64 + 1;
    }
    Ok(start)
}

pub fn dump(shell: &mut Shell, text: &str) -> Result<()> {
    let text = parse::required(text, "an address, and a number of bytes")?;
    let sized = text.rsplit_once(' ').filter(|(place, _)| !place.trim().ends_with(['+', '-', '*']));
    let sized = sized.and_then(|(place, size)| Some((place.trim(), size.parse().ok()?)));
    let (place, size) = sized.unwrap_or((text, 8));
    // Oclgrind reads every address as hexadecimal.
    let start = match u64::from_str_radix(place, 16) {
        Ok(start) if place.starts_with(|c: char| c.is_ascii_digit()) => start,
        _ => address(shell, place)?,
    };
    let memory = read(shell, start, size)?;
    let byte = |(byte, set): (&u8, &bool)| if *set { format!("{byte:02X}") } else { "??".into() };
    let bytes: Vec<_> = memory.bytes.iter().zip(&memory.set).map(byte).collect();
    for (row, bytes) in (0..).zip(bytes.chunks(16)) {
        let words: Vec<_> = bytes.chunks(4).map(|word| word.join(" ")).collect();
        shell.say(format!("{:#x}:  {}", start + 16 * row, words.join("  ")));
    }
    ensure_whole(&memory, start, size)
}
