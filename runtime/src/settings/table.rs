//! One row defines a setting: its field, its flag, its variable and how its text is read.

use std::num::NonZeroU32;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

/// Defines a struct of settings, which the command line fills from flags and a host program's
/// process from variables. A row is `field: Type = parser, "VARIABLE";`, and for a list it ends in
/// the separator. Fields after `..` are not settings of this struct.
macro_rules! settings {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident {
            $(
                $(#[$field_attribute:meta])*
                $field:ident: $type:ty = $parse:expr, $variable:literal $(, $separator:expr)?;
            )*
            $(.. $($others:tt)*)?
        }
    ) => {
        #[derive(Clone, Debug, Default, PartialEq, clap::Args)]
        $(#[$attribute])*
        pub struct $name {
            $(
                $(#[$field_attribute])*
                #[arg(env = $variable, value_parser = $parse $(, value_delimiter = $separator)?)]
                pub $field: $type,
            )*
            $($($others)*)?
        }

        impl $name {
            pub(crate) fn read_variables(&mut self) -> Result<(), String> {
                use $crate::settings::table::read;
                $(self.$field = read($variable, None$(.or(Some($separator)))?, $parse)?;)*
                Ok(())
            }

            pub(crate) fn rows(&self) -> Vec<$crate::settings::table::Row> {
                use $crate::settings::table::Row;
                vec![$(
                    Row::new(stringify!($field), $variable, None$(.or(Some($separator)))?, &self.$field)
                ),*]
            }
        }
    };
}
pub(crate) use settings;

/// A setting and its present value, as text.
pub(crate) struct Row {
    pub flag: String,
    pub variable: &'static str,
    separator: Option<char>,
    is_switch: bool,
    is_path: bool,
    values: Vec<String>,
}

impl Row {
    pub fn new<F: Field>(
        field: &str,
        variable: &'static str,
        separator: Option<char>,
        value: &F,
    ) -> Self {
        let flag = match field {
            "include" => "-I".into(),
            "define" => "-D".into(),
            _ => format!("--{}", field.replace('_', "-")),
        };
        let (is_switch, is_path, values) = (F::IS_SWITCH, F::Item::IS_PATH, value.texts());
        Self { flag, variable, separator, is_switch, is_path, values }
    }

    pub fn is_given(&self) -> bool {
        !self.values.is_empty()
    }

    /// The words that give it again on a command line.
    pub fn words(&self) -> Vec<String> {
        let words = |value: &String| match self.is_switch {
            true => vec![self.flag.clone()],
            false => vec![self.flag.clone(), value.clone()],
        };
        self.values.iter().flat_map(words).collect()
    }

    /// Paths become absolute, as a host program may change its folder.
    pub fn variable_text(&self) -> Option<String> {
        let absolute = |value: &String| match std::path::absolute(value) {
            Ok(path) if self.is_path => path.display().to_string(),
            _ => value.clone(),
        };
        let separator = self.separator.map(String::from).unwrap_or_default();
        self.is_given().then(|| Vec::from_iter(self.values.iter().map(absolute)).join(&separator))
    }
}

/// The value of a variable in this process.
pub(crate) fn read<F: Field>(
    variable: &str,
    separator: Option<char>,
    parse: impl Fn(&str) -> Result<F::Item, String>,
) -> Result<F, String> {
    let text = std::env::var_os(variable).unwrap_or_default();
    let text = text.to_str().ok_or_else(|| format!("{variable} is not valid Unicode"))?;
    let items = text.split(|letter| Some(letter) == separator).filter(|item| !item.is_empty());
    let parse = |item| parse(item).map_err(|cause| format!("{variable} has `{item}`: {cause}"));
    items.map(parse).collect::<Result<_, _>>().map(F::from_items)
}

/// A switch, an optional value or a list.
pub(crate) trait Field {
    type Item: Item;
    const IS_SWITCH: bool = false;

    fn from_items(items: Vec<Self::Item>) -> Self;
    fn texts(&self) -> Vec<String>;
}

impl Field for bool {
    type Item = bool;
    const IS_SWITCH: bool = true;

    fn from_items(items: Vec<bool>) -> Self {
        items.contains(&true)
    }

    fn texts(&self) -> Vec<String> {
        Vec::from_iter(self.then(|| self.text()))
    }
}

impl<T: Item> Field for Option<T> {
    type Item = T;

    fn from_items(mut items: Vec<T>) -> Self {
        items.pop()
    }

    fn texts(&self) -> Vec<String> {
        self.iter().map(T::text).collect()
    }
}

impl<T: Item> Field for Vec<T> {
    type Item = T;

    fn from_items(items: Vec<T>) -> Self {
        items
    }

    fn texts(&self) -> Vec<String> {
        self.iter().map(T::text).collect()
    }
}

/// One value, whose text its parser reads back.
pub(crate) trait Item {
    const IS_PATH: bool = false;

    fn text(&self) -> String;
}

macro_rules! displayed_items {
    ($($type:ty),*) => {$(
        impl Item for $type {
            fn text(&self) -> String {
                self.to_string()
            }
        }
    )*};
}
displayed_items!(bool, u32, u64, NonZeroU32, String);

impl Item for PathBuf {
    const IS_PATH: bool = true;

    fn text(&self) -> String {
        self.display().to_string()
    }
}

impl Item for Range<u64> {
    fn text(&self) -> String {
        match self.end - 1 {
            last if last == self.start => last.to_string(),
            last => format!("{}-{last}", self.start),
        }
    }
}

impl Item for Duration {
    fn text(&self) -> String {
        self.as_secs_f64().to_string()
    }
}

/// The parser of a type that reads itself.
pub(crate) fn parsed<T: std::str::FromStr<Err: ToString>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

pub(crate) fn switch(text: &str) -> Result<bool, String> {
    Ok(!["", "0", "n", "no", "f", "false", "off"].contains(&text.to_lowercase().as_str()))
}

pub(crate) fn path(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() { Err("expected a path".into()) } else { Ok(text.into()) }
}

pub(crate) fn number_in(range: std::ops::RangeInclusive<u32>, text: &str) -> Result<u32, String> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("expected a number from {} to {}", range.start(), range.end()))
}

pub(crate) fn number_range(text: &str) -> Result<Range<u64>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let last = if last.is_empty() { Ok(u64::MAX) } else { last.trim().parse() };
    match (first.trim().parse(), last) {
        (Ok(first), Ok(last)) if first <= last && first < u64::MAX => {
            Ok(first..last.saturating_add(1))
        }
        _ => Err("expected a number, or a range such as 10-19 or 10-".into()),
    }
}

/// Parses a time limit.
pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (1e-9..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds above zero".into())
}
