//! The buffers that a `.sim` file marks `dump`, in the form that `oclgrind-kernel` prints.

use std::io::{self, Write};

use crate::data::{self, Number};
use crate::launch::{Prepared, Radix};

pub fn write(output: &mut dyn Write, prepared: &Prepared) -> io::Result<()> {
    for (_, input, buffer) in prepared.buffers() {
        let Some(radix) = input.dump else { continue };
        let (name, digits) = (&input.name, 2 * input.element.bytes() as usize);
        writeln!(output, "\nArgument '{name}': {} bytes", buffer.size)?;
        for (index, bits) in data::values(input.element, buffer).enumerate() {
            write!(output, "  {name}[{index}] = ")?;
            match (Number::from_bits(input.element, bits), radix) {
                (Number::Float(float), _) => writeln!(output, "{}", data::general(float, 6)),
                (Number::Integer(integer), Radix::Decimal) => writeln!(output, "{integer}"),
                (Number::Integer(_), Radix::Hex) => writeln!(output, "0x{bits:0digits$x}"),
            }?;
        }
        writeln!(output)?;
    }
    Ok(())
}
