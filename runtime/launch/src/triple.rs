//! Sizes and ids as a user writes them.

/// One to three numbers, written `X[,Y[,Z]]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Triple(Vec<u64>);

impl Triple {
    pub fn dimensions(&self) -> usize {
        self.0.len()
    }

    /// All three numbers, with `missing` for those not given.
    pub fn padded(&self, missing: u64) -> [u64; 3] {
        std::array::from_fn(|axis| self.0.get(axis).copied().unwrap_or(missing))
    }
}

impl std::str::FromStr for Triple {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = || text.split([',', 'x']).map(str::trim);
        if parts().skip(1).any(|part| part.len() == 3 && part.starts_with('0')) {
            return Err("a comma separates dimensions; write thousands without one, as 1024".into());
        }
        let numbers: Result<Vec<u64>, _> = parts().map(str::parse).collect();
        match numbers {
            Ok(numbers) if numbers.len() <= 3 && !text.starts_with("0x") => Ok(Self(numbers)),
            _ => Err("expected one to three whole numbers, such as 1024 or 640,480".into()),
        }
    }
}

impl std::fmt::Display for Triple {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let numbers: Vec<_> = self.0.iter().map(u64::to_string).collect();
        f.write_str(&numbers.join(","))
    }
}
